// The end of a squeeze and excitation: each image's channels are scaled on their way to a product.
#pragma once

#include "kernels/gemm.hpp"

namespace onnxkit {

/// A factor for each column of `a`, anew for every `rows` rows.
struct Gates {
  const float* factors;
  int64_t rows;
};

/// `a` is the product's own, which is dense. It is scaled in place, unless the weights are fewer.
void multiply_gated(const Gemm& gemm, float* a, Gates gates, ThreadPool& pool);

}  // namespace onnxkit
