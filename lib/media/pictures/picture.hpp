// Pictures as uint8 tensors of [height, width, channels], in grey or RGB.
#pragma once

#include "core/tensor.hpp"

namespace onnxkit {

/// Whether the file begins as JPEG or PNG does.
bool is_picture(std::string_view file);

/// The pixels, turned as the file's EXIF says. Alpha is dropped, as Pillow drops it.
Tensor read_picture(std::string_view file);

/// Memory for a picture. Refuses one that is past the limit.
Tensor new_picture(int64_t height, int64_t width, int64_t channels);

/// In grey or RGB, for 1 or 3 channels.
Tensor with_channels(const Tensor& pixels, int64_t channels);

/// The picture that a model's output holds, with channels first or last; it may have alpha. Floats
/// run from 0 to 1, and integers to 255.
Tensor picture_in(const Tensor& output);

}  // namespace onnxkit
