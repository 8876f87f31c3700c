// The attributes that convolution and pooling share: strides, dilations, pads, auto_pad, ceil_mode.
#pragma once

#include "kernels/window.hpp"
#include "ops/operator.hpp"

namespace onnxkit {

/// The axes after batch and channels. Refuses a shape that has none.
Dims spatial_part(const Dims& shape);

/// The output's spatial sizes. Refuses invalid attributes, and an input that is too small.
Dims window_output(const Node& node, const Dims& input, const Dims& kernel);

/// The window over an input of these spatial sizes, with automatic padding worked out.
Window window_of(const Node& node, std::span<const int64_t> input, std::span<const int64_t> kernel);

/// The same two for ConvTranspose. Its window is that of the convolution that it undoes.
Dims transposed_window_output(const Node& node, const Dims& input, const Dims& kernel);
Window transposed_window_of(const Node& node, std::span<const int64_t> input,
                            std::span<const int64_t> kernel);

}  // namespace onnxkit
