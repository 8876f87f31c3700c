// Operands for products in bfloat16.
//
// One instruction multiplies two neighbouring values of each operand, and adds both products to a
// float32 sum. Taken as one 32-bit word, such a pair is where a float would be in a product of half
// the depth. So the float32 product's loops, blocks and panels serve both.
#pragma once

#include "kernels/gemm.hpp"

namespace onnxkit {

constexpr int64_t pairs_for(int64_t values) { return ceil_div(values, 2); }

/// Rounds `rows` rows that lie `step` apart into dense rows of words. An odd value meets a zero.
/// Only for a processor that `multiplies_bfloat16`.
void round_rows(const float* x, int64_t length, int64_t rows, int64_t step, float* words);

/// Rounds panels into `memory`, which may be their own if they are float32.
PanelView pair_into(const PanelView& panels, float* memory);
Panels paired(const PanelView& panels);

/// Panels of pairs, with each word counted as one element.
constexpr PanelView as_words(const PanelView& pairs) {
  return {.data = pairs.data, .depth = pairs_for(pairs.depth), .columns = pairs.columns};
}

/// The rows [first, last) of a product with panels of pairs, as one of words. It holds until this
/// thread's next call.
Gemm in_words(const Gemm& gemm, int64_t first, int64_t last, ThreadPool& pool);

}  // namespace onnxkit
