// One row times a matrix. Each weight is used once, so a compact one is widened in a register, and
// the panels are read one after another: a single stream is the quickest out of the cache.
#pragma once

#include "kernels/gemm.hpp"

namespace onnxkit {

/// The columns [first, last) of a product of one plain row. `first` begins a panel.
void multiply_row(const Gemm& gemm, int64_t first, int64_t last);

}  // namespace onnxkit
