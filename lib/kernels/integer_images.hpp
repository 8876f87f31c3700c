// Convolution and pooling on channels-last images of codes, with one to three spatial axes.
#pragma once

#include "kernels/integer_gemm.hpp"
#include "kernels/window.hpp"

namespace onnxkit {

struct CodeImages {
  int64_t batch, channels;
  /// An image of fewer axes has a single plane, or a single row.
  WindowAxis planes{}, rows, columns;
  const Code* x;
  /// Padding has its zero.
  Quantiser quantiser{};

  int64_t output_pixels() const { return batch * planes.output * rows.output * columns.output; }
  /// How many rows of the input a window meets.
  int64_t window_rows() const { return planes.kernel * rows.kernel; }

  /// The n-th of those for a row of the output, counted through all images. Null in the padding.
  const Code* source_row(int64_t output_row, int64_t n) const {
    const int64_t plane = output_row / rows.output;
    const int64_t deep = planes.source(plane % planes.output, n / rows.kernel);
    const int64_t down = rows.source(output_row % rows.output, n % rows.kernel);
    if (!planes.covers(deep) || !rows.covers(down)) return nullptr;
    const int64_t row = (plane / planes.output * planes.input + deep) * rows.input + down;
    return x + row * columns.input * channels;
  }
};

/// The filters' depth counts through the taps, and innermost through a group's channels. Groups
/// that are too narrow for a panel are joined, with zeros between them.
std::vector<IntegerPanels> pack_groups(const QuantisedMatrix& filters, int64_t groups,
                                       int64_t taps);

void convolve(const CodeImages& images, std::span<const IntegerPanels> groups,
              const IntegerResult& result, ThreadPool& pool);

/// Up to here, float32 holds a window's sum of products of 255 by 255 exactly.
inline constexpr int64_t kMaxDepthwiseTaps = 256;

inline constexpr int64_t kDotChannels = 64;

struct DepthwiseFilters {
  /// Each code less its zero, as [taps, channels].
  std::vector<float> taps;
  /// These are by channel.
  std::vector<float> sums, scales;
  /// The taps again, as [fours of the window's rows, its columns, channels, 4] with the channels
  /// padded to `kDotChannels`. Empty unless each fits a byte.
  std::vector<std::int8_t> fours;
};

/// From a matrix with a column for each channel, and a window that is `width` taps wide.
DepthwiseFilters depthwise_filters(const QuantisedMatrix& matrix, int64_t width);

/// The result has no residual.
void convolve_depthwise(const CodeImages& images, const DepthwiseFilters& filters,
                        const IntegerResult& result, ThreadPool& pool);

void max_pool(const CodeImages& images, Code* y, ThreadPool& pool);

/// Up to here, float32 holds a window's sum of codes exactly.
inline constexpr int64_t kMaxAveragedTaps = 1 << 16;

/// Padding counts towards a window's size if `counts_padding`.
void average_pool(const CodeImages& images, bool counts_padding, Quantiser to, Code* y,
                  ThreadPool& pool);

/// The mean of each channel over all of its image, which has `pixels`. That must not be 0.
void average_images(const CodeImages& images, int64_t pixels, Quantiser to, Code* y,
                    ThreadPool& pool);

}  // namespace onnxkit
