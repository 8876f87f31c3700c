// The sliding window of convolution and pooling.
#pragma once

#include <vector>

#include "core/function_ref.hpp"
#include "core/integer.hpp"

namespace onnxkit {

struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  /// Where a tap of the window at `position` lies in the input; in the padding it is out of range.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  bool covers(int64_t index) const { return index >= 0 && index < input; }
  /// How far `count` neighbouring windows reach, from the first tap to the last.
  int64_t extent(int64_t count = 1) const {
    return (count - 1) * stride + (kernel - 1) * dilation + 1;
  }
  /// Whether each window is the one pixel at its own position.
  bool is_pointwise() const {
    return kernel == 1 && stride == 1 && pad_begin == 0 && output == input;
  }
};

struct Window {
  /// Marks a tap in the padding.
  static constexpr int64_t kOutside = -1;

  std::vector<WindowAxis> axes;

  int64_t input_size() const;
  int64_t output_size() const;
  int64_t taps() const;
  /// Whether no window lies wholly in the padding.
  bool always_meets_input() const;

  /// For `count` output positions from `first` on, writes each tap's position in the input, as
  /// `sources[tap * count + i]`. Positions and taps count through all axes in row-major order.
  void locate(int64_t first, int64_t count, int64_t* sources) const;

  /// Covers the output in blocks of at most `most` positions, with their sources located.
  void for_each_block(
      int64_t most,
      FunctionRef<void(int64_t first, int64_t count, const int64_t* sources)> visit) const;
};

}  // namespace onnxkit
