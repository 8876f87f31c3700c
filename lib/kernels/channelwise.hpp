// Channels-last float32 layers in which channels do not mix, or only with their neighbours. A
// window has up to three axes, or two if it is a narrow group's. There is no residual. Windows
// are clipped to the input rather than padded, so they need no working memory.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

/// Whether `depthwise_convolution` takes groups that have this many inputs, and as many filters:
/// it does if several of them fill a vector.
bool is_narrow_group(int64_t size);

/// The filters as [taps, size of a group, channels], where [tap, r, c] leads from channel c to
/// channel c ^ r. So each lane of a vector works for its own group, and none is idle.
Tensor depthwise_weights(const Tensor& filters);

void depthwise_convolution(const ImageLayer& layer, const Tensor& weights, ThreadPool& pool);

void max_pool(const ImageLayer& layer, ThreadPool& pool);

/// Padding does not count towards the mean.
void average_pool(const ImageLayer& layer, ThreadPool& pool);

/// The sum of rows that lie `step` apart, times `factor`.
void sum_rows(const float* x, int64_t rows, int64_t width, int64_t step, float factor, float* y);

/// The sum over the middle axis, times `factor`.
void add_rows(AxisSplit split, float factor, const float* x, float* y, ThreadPool& pool);

}  // namespace onnxkit
