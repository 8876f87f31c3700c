// Convolution, for the operators that are built on it.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// Refuses shapes and attributes that do not fit together.
Dims convolution_shape(const Node& node, const Dims& x, const Dims& w);

Dims transposed_convolution_shape(const Node& node, const Dims& x, const Dims& w);

/// Without a bias. All three are of one widened type, and `y` has the `convolution_shape`.
void convolve_into(const Node& node, const Tensor& x, const Tensor& w, Tensor& y,
                   const Engine& engine);

}  // namespace onnxkit
