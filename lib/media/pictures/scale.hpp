#pragma once

#include "core/tensor.hpp"

namespace onnxkit {

/// Numbered as in Pillow, and so in preprocessor_config.json.
enum class Filter : std::uint8_t { Nearest, Lanczos, Bilinear, Bicubic, Box, Hamming };

/// Along one axis: the picture is scaled to `size`, and `count` pixels from `first` on are kept.
struct Extent {
  int64_t size, first, count;
};

/// Antialiased, with the very results of Pillow. Only what is kept is computed.
Tensor scale_and_crop(const Tensor& pixels, Extent down, Extent across, Filter filter);

}  // namespace onnxkit
