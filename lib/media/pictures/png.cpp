// libpng reports by a callback that must not return. It throws, which unwinds through its frames.
#include <png.h>

#include "core/at_exit.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "media/pictures/codecs.hpp"
#include "media/pictures/picture.hpp"

namespace onnxkit {
namespace {

struct Png : SharedLibrary {
  Png() : SharedLibrary("libpng16.so.16") {}
  ONNXKIT_IMPORT(png_create_read_struct);
  ONNXKIT_IMPORT(png_create_info_struct);
  ONNXKIT_IMPORT(png_destroy_read_struct);
  ONNXKIT_IMPORT(png_set_read_fn);
  ONNXKIT_IMPORT(png_get_io_ptr);
  ONNXKIT_IMPORT(png_read_info);
  ONNXKIT_IMPORT(png_get_image_height);
  ONNXKIT_IMPORT(png_get_image_width);
  ONNXKIT_IMPORT(png_get_color_type);
  ONNXKIT_IMPORT(png_set_expand);
  ONNXKIT_IMPORT(png_set_strip_16);
  ONNXKIT_IMPORT(png_set_strip_alpha);
  ONNXKIT_IMPORT(png_read_image);
  ONNXKIT_IMPORT(png_read_end);
  ONNXKIT_IMPORT(png_get_eXIf_1);
  ONNXKIT_IMPORT(png_image_write_to_memory);
};

const Png& library() {
  static const Png loaded;
  return loaded;
}

[[noreturn]] void refuse(png_structp /*reader*/, const char* why) {
  throw Error("the PNG picture cannot be read: " + printable(why), "download or save it again");
}

/// They are about parts that hold no pixels, such as colour profiles.
void ignore_warning(png_structp /*reader*/, const char* /*text*/) {}

void take_bytes(png_structp reader, png_bytep to, size_t count) {
  std::string_view& rest = *static_cast<std::string_view*>(library().png_get_io_ptr(reader));
  if (count > rest.size()) throw Error("the PNG picture is cut off", "download or copy it again");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
}

}  // namespace

StoredPicture read_png(std::string_view file) {
  const Png& png = library();
  png_structp reader =
      png.png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, ignore_warning);
  png_infop info = png.png_create_info_struct(reader);
  const AtExit frees([&] { png.png_destroy_read_struct(&reader, &info, nullptr); });
  if (info == nullptr) throw std::bad_alloc();
  png.png_set_read_fn(reader, &file, take_bytes);
  png.png_read_info(reader, info);
  const int64_t height = png.png_get_image_height(reader, info);
  const int64_t width = png.png_get_image_width(reader, info);
  const int64_t channels = (png.png_get_color_type(reader, info) & PNG_COLOR_MASK_COLOR) ? 3 : 1;
  StoredPicture picture{.pixels = new_picture(height, width, channels)};
  png.png_set_expand(reader);
  png.png_set_strip_16(reader);
  png.png_set_strip_alpha(reader);
  std::vector<png_bytep> rows;
  for (int64_t y = 0; y < height; ++y)
    rows.push_back(raw<png_byte>(picture.pixels) + y * width * channels);
  png.png_read_image(reader, rows.data());
  png.png_read_end(reader, info);
  png_uint_32 length = 0;
  if (png_bytep exif = nullptr; png.png_get_eXIf_1(reader, info, &length, &exif) != 0)
    picture.exif.assign(exif, exif + length);
  return picture;
}

std::string write_png(const Tensor& pixels) {
  constexpr std::array<png_uint_32, 4> kFormats = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                   PNG_FORMAT_RGBA};
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.shape()[1]),
                  .height = static_cast<png_uint_32>(pixels.shape()[0]),
                  .format = kFormats.at(pixels.shape()[2] - 1)};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (library().png_image_write_to_memory(&image, file.data(), &size, /*convert_to_8_bit=*/0,
                                          pixels.data(), /*row_stride=*/0, nullptr) == 0)
    fail("the picture cannot be encoded: {}", std::string(image.message));
  file.resize(size);
  return file;
}

}  // namespace onnxkit
