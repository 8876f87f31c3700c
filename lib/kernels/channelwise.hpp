// Channels-last float32 layers in which channels do not mix. Windows have one or two axes, and
// there is no residual.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

/// `weights` has one row of channels per tap.
void depthwise_convolution(const ImageLayer& layer, const float* weights, ThreadPool& pool);

void max_pool(const ImageLayer& layer, ThreadPool& pool);

/// Padding does not count towards the mean.
void average_pool(const ImageLayer& layer, ThreadPool& pool);

/// The mean over the middle axis.
void average_rows(AxisSplit split, const float* x, float* y, ThreadPool& pool);

}  // namespace onnxkit
