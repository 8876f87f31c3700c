// Walking the windows of an image of codes, for layers that treat each channel on its own.
#pragma once

#include "kernels/integer_images.hpp"

namespace onnxkit {

/// Neighbouring windows in one row of the output, whose taps lie alike inside and outside the
/// image.
struct CodeWindows {
  int64_t pixel, count;
  /// Each tap's input pixel for the first window, and the distance from there to the next's, which
  /// is 0 in the padding.
  std::span<const Code* const> taps;
  std::span<const int64_t> steps;
};

/// Covers the output pixels [first, last). Outside the image, every code is `padding`.
void for_each_window(const CodeImages& images, Code padding, int64_t first, int64_t last,
                     FunctionRef<void(const CodeWindows&)> visit);

}  // namespace onnxkit
