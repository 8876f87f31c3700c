// Convolution and pooling on channels-last images of codes, with one or two spatial axes.
#pragma once

#include "kernels/integer_gemm.hpp"
#include "kernels/window.hpp"

namespace onnxkit {

struct CodeImages {
  int64_t batch, channels;
  /// An image of one axis has a single row.
  WindowAxis rows, columns;
  const Code* x;
  /// Padding has its zero.
  Quantiser quantiser{};

  int64_t output_pixels() const { return batch * rows.output * columns.output; }
};

/// The filters' depth counts through the taps, and innermost through the channels.
void convolve(const CodeImages& images, const IntegerPanels& filters, const IntegerResult& result,
              ThreadPool& pool);

/// Up to here, float32 holds a window's sum of products of 255 by 255 exactly.
inline constexpr int64_t kMaxDepthwiseTaps = 256;

struct DepthwiseFilters {
  /// Each code less its zero, as [taps, channels].
  std::vector<float> taps;
  /// These are by channel.
  std::vector<float> sums, scales;
};

/// From a matrix with a column for each channel.
DepthwiseFilters depthwise_filters(const QuantisedMatrix& matrix);

/// The result has no residual.
void convolve_depthwise(const CodeImages& images, const DepthwiseFilters& filters,
                        const IntegerResult& result, ThreadPool& pool);

void max_pool(const CodeImages& images, Code* y, ThreadPool& pool);

}  // namespace onnxkit
