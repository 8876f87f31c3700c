// Depthwise convolutions with the windows that mobile networks have, a row of the output at a time.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

inline constexpr int64_t kMostSlidingTaps = 7;

/// Whether `slide_rows` takes the window: it has two axes, and is 3, 5 or 7 wide.
bool slides(const Window& window);

/// Some rows of one image's output, and the input that they read.
struct RowRange {
  int64_t first, last;
  /// The input is a ring: its row r is the (r % held)th at `x`.
  const float* x;
  int64_t held;
  /// Where row `first` goes.
  float* y;
  /// Only these channels are done, and `x` starts at the first. Its pixels are `x_step` apart.
  int64_t first_channel = 0, channels, x_step = channels;
};

/// `weights` is [taps, channels]. The layer's own buffers and batch play no part.
void slide_rows(const ImageLayer& layer, const float* weights, const RowRange& rows);

}  // namespace onnxkit
