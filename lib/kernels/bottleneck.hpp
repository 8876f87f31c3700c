// A depthwise convolution with the pointwise ones around it. What passes between them is several
// times the size of what goes in and out, and so is never whole.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

struct Bottleneck {
  /// A layer whose window has no axes. It is left out if it has no filters.
  struct Pointwise {
    ImageLayer layer{};
    const Panels* filters = nullptr;
  };

  Pointwise expand;
  /// It has two axes, and the `x` and `y` of the whole.
  ImageLayer depthwise;
  /// From `depthwise_weights`.
  const Tensor* weights;
  Pointwise project;
};

void convolve(const Bottleneck& block, ThreadPool& pool);

}  // namespace onnxkit
