#include "media/pictures/picture.hpp"

#include <cmath>
#include <cstring>

#include "core/cast.hpp"
#include "core/limits.hpp"
#include "core/strided.hpp"
#include "media/pictures/codecs.hpp"

namespace onnxkit {
namespace {

using Byte = std::uint8_t;

template <int64_t Channels>
void gather_pixels(const Byte* first, int64_t row_step, int64_t column_step, Tensor& to) {
  // In strips, a turn reads each line of the cache only once.
  constexpr int64_t kStrip = 64;
  const int64_t width = to.shape()[1];
  for (int64_t left = 0; left < width; left += kStrip) {
    for (int64_t y = 0; y < to.shape()[0]; ++y) {
      for (int64_t x = left; x < std::min(left + kStrip, width); ++x) {
        std::memcpy(raw<Byte>(to) + (y * width + x) * Channels,
                    first + (y * row_step + x * column_step) * Channels, Channels);
      }
    }
  }
}

Tensor upright(const Tensor& stored, int orientation) {
  struct Turn {
    bool from_bottom, from_right, transposes;
  };
  constexpr std::array<Turn, 8> kTurns = {
      {{},
       {.from_right = true},
       {.from_bottom = true, .from_right = true},
       {.from_bottom = true},
       {.transposes = true},
       {.from_bottom = true, .transposes = true},
       {.from_bottom = true, .from_right = true, .transposes = true},
       {.from_right = true, .transposes = true}}};
  if (orientation == 1) return stored;
  const Turn turn = kTurns.at(orientation - 1);
  int64_t height = stored.shape()[0];
  int64_t width = stored.shape()[1];
  const int64_t channels = stored.shape()[2];
  const int64_t first =
      (turn.from_bottom ? (height - 1) * width : 0) + (turn.from_right ? width - 1 : 0);
  int64_t row_step = turn.from_bottom ? -width : width;
  int64_t column_step = turn.from_right ? -1 : 1;
  if (turn.transposes) {
    std::swap(height, width);
    std::swap(row_step, column_step);
  }
  Tensor pixels = new_picture(height, width, channels);
  const auto gather = channels == 1 ? gather_pixels<1> : gather_pixels<3>;
  gather(raw<Byte>(stored) + first * channels, row_step, column_step, pixels);
  return pixels;
}

Tensor with_channels_last(const Tensor& output) {
  const auto is_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  Shape shape = output.shape();
  while (shape.size() > 3 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || output.size() == 0 || !(is_channels(shape[0]) || is_channels(shape[2])))
    throw Error(str("{} is not one picture of 1, 3 or 4 channels", output), "write a .npy file");
  const Tensor image = output.reshaped(shape);
  return is_channels(shape[0]) ? transposed(image, {1, 2, 0}) : image;
}

}  // namespace

bool is_picture(std::string_view file) {
  return file.starts_with(kJpegMagic) || file.starts_with(kPngMagic);
}

Tensor read_picture(std::string_view file) {
  const auto [pixels, exif] = read_stored_picture(file);
  return exif.empty() ? pixels : upright(pixels, exif_orientation(exif));
}

Tensor new_picture(int64_t height, int64_t width, int64_t channels) {
  if (checked_multiply(height, width) > kMaxPixels) {
    throw Error(str("a picture of {}x{} is past the limit of {} pixels", height, width,
                    with_commas(kMaxPixels)),
                "scale it down, or cut it into tiles");
  }
  return uninitialized(DType::UInt8, {height, width, channels});
}

Tensor with_channels(const Tensor& pixels, int64_t channels) {
  if (pixels.shape()[2] == channels) return pixels;
  Tensor result = new_picture(pixels.shape()[0], pixels.shape()[1], channels);
  const Byte* from = raw<Byte>(pixels);
  Byte* to = raw<Byte>(result);
  if (channels == 3) {
    for (const Byte grey : pixels.as<Byte>()) to = std::fill_n(to, 3, grey);
    return result;
  }
  // ITU-R 601's weights, in 16 bits.
  for (int64_t i = 0; i < result.size(); ++i, from += 3)
    to[i] = (from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 0x8000) >> 16;
  return result;
}

Tensor picture_in(const Tensor& output) {
  require(output.dtype() != DType::String, "{} is text, not a picture", output);
  const Tensor values = cast(with_channels_last(output), DType::Float32);
  const float scale = is_integer(output.dtype()) ? 1 : 255;
  Tensor pixels = new_picture(values.shape()[0], values.shape()[1], values.shape()[2]);
  int64_t clipped = 0;
  std::ranges::transform(values.as<float>(), raw<Byte>(pixels), [&](float value) {
    require(!std::isnan(value), "it has NaN, which a picture cannot hold");
    const float level = std::nearbyint(value * scale);
    clipped += level < 0 || level > 255 ? 1 : 0;
    return static_cast<Byte>(std::clamp(level, 0.F, 255.F));
  });
  if (clipped > 0)
    note("clipped {} of the picture's {} to between 0 and {}", with_commas(clipped),
         plural(values.size(), "value"), 255 / scale);
  return pixels;
}

}  // namespace onnxkit
