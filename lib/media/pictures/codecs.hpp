// The picture libraries, each loaded on first use. What is cut off or damaged is refused.
#pragma once

#include "core/tensor.hpp"

namespace onnxkit {

struct StoredPicture {
  /// As they are stored, not turned.
  Tensor pixels;
  /// From its TIFF header on; empty if the file has none.
  std::string exif;
};

inline constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";
inline constexpr std::string_view kPngMagic = "\x89PNG";
/// What a JPEG file has in front of that header.
inline constexpr std::string_view kExifMagic{"Exif\0\0", 6};

StoredPicture read_jpeg(std::string_view file);
StoredPicture read_png(std::string_view file);

inline StoredPicture read_stored_picture(std::string_view file) {
  return file.starts_with(kPngMagic) ? read_png(file) : read_jpeg(file);
}

/// Of 1, 3 or 4 channels.
std::string write_png(const Tensor& pixels);

/// From 1, which is upright, to 8.
int exif_orientation(std::string_view exif);

}  // namespace onnxkit
