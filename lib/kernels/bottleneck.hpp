// A depthwise convolution with the pointwise ones around it. What passes between them is several
// times the size of what goes in and out, and so is never whole.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

struct Bottleneck {
  /// A layer is left out if it has no filters.
  struct Pointwise {
    const Panels* filters = nullptr;
    const float* bias = nullptr;
    Unary activation{};
  };

  Pointwise expand;
  /// It has two axes, and the `x` and `y` of the whole.
  ImageLayer depthwise;
  /// From `depthwise_weights`.
  const Tensor* weights;
  /// Squeeze and excitation: these make a factor for each channel of an image from the channels'
  /// means. They come as a pair, and only with `project`.
  Pointwise squeeze, excite;
  Pointwise project;
  /// What that adds before its activation, or null.
  const float* residual = nullptr;
};

void convolve(const Bottleneck& block, ThreadPool& pool);

}  // namespace onnxkit
