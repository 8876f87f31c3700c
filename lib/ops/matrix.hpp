// NumPy's matmul, for the operators that are built on it.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// Refuses shapes that cannot be multiplied.
Dims matmul_shape(const Dims& a, const Dims& b);

/// All three are of one widened type, and `y` has the `matmul_shape`.
void matmul_into(const Tensor& a, const Tensor& b, Tensor& y, const Engine& engine);

}  // namespace onnxkit
