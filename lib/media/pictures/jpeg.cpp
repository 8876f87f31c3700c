// libjpeg reports by callbacks that must not return. They throw, which unwinds through its frames.
#include <cstdio>
// The order matters: jpeglib.h needs FILE, and jerror.h its settings.
#include <jpeglib.h>

#include <jerror.h>

#include "core/at_exit.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "media/pictures/codecs.hpp"
#include "media/pictures/picture.hpp"

namespace onnxkit {
namespace {

struct Jpeg : SharedLibrary {
  Jpeg() : SharedLibrary(JPEG_LIB_VERSION >= 80 ? "libjpeg.so.8" : "libjpeg.so.62") {}
  ONNXKIT_IMPORT(jpeg_std_error);
  ONNXKIT_IMPORT(jpeg_CreateDecompress);
  ONNXKIT_IMPORT(jpeg_mem_src);
  ONNXKIT_IMPORT(jpeg_save_markers);
  ONNXKIT_IMPORT(jpeg_read_header);
  ONNXKIT_IMPORT(jpeg_start_decompress);
  ONNXKIT_IMPORT(jpeg_read_scanlines);
  ONNXKIT_IMPORT(jpeg_finish_decompress);
  ONNXKIT_IMPORT(jpeg_destroy_decompress);
};

constexpr int kExifMarker = JPEG_APP0 + 1;

[[noreturn]] void refuse(j_common_ptr reader) {
  if (reader->err->msg_code == JWRN_JPEG_EOF)
    throw Error("the JPEG picture is cut off", "download or copy it again");
  std::array<char, JMSG_LENGTH_MAX> text{};
  reader->err->format_message(reader, text.data());
  throw Error("the JPEG picture cannot be read: " + printable(text.data()),
              "save it again, as an ordinary JPEG or PNG");
}

/// After most warnings libjpeg would make up the pixels that it lacks.
void refuse_if_damaged(j_common_ptr reader, int level) {
  const int code = reader->err->msg_code;
  // Cameras write these, and no pixel is the worse for them.
  const bool is_harmless = code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                           code == JWRN_ADOBE_XFORM ||
                           (code == JWRN_EXTRANEOUS_DATA && reader->err->msg_parm.i[0] <= 16);
  const bool is_in_header = reinterpret_cast<j_decompress_ptr>(reader)->input_scan_number == 0;
  const bool is_padding = code == JWRN_EXTRANEOUS_DATA && is_in_header;
  if (level < 0 && !is_harmless && !is_padding) refuse(reader);
}

/// Each scan of a progressive file is a pass over all pixels, and may take only a few bytes.
void limit_scans(j_common_ptr reader) {
  constexpr int kMostScans = 100;
  require(reinterpret_cast<j_decompress_ptr>(reader)->input_scan_number <= kMostScans,
          "the JPEG picture has more than {} scans, which is the limit", kMostScans);
}

/// The inks are stored inverted, as Adobe writes them.
Tensor rgb_from_cmyk(const Tensor& inks) {
  Tensor pixels = new_picture(inks.shape()[0], inks.shape()[1], 3);
  const auto* from = raw<std::uint8_t>(inks);
  for (int64_t i = 0; i < pixels.size(); ++i)
    raw<std::uint8_t>(pixels)[i] = (from[i / 3 * 4 + i % 3] * from[i / 3 * 4 + 3] + 127) / 255;
  return pixels;
}

std::string exif_of(const jpeg_decompress_struct& reader) {
  for (jpeg_saved_marker_ptr marker = reader.marker_list; marker != nullptr;
       marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifMagic)) return std::string(data.substr(kExifMagic.size()));
  }
  return "";
}

}  // namespace

StoredPicture read_jpeg(std::string_view file) {
  static const Jpeg library;
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg_decompress_struct reader{.err = library.jpeg_std_error(&errors)};
  errors.error_exit = refuse;
  errors.emit_message = refuse_if_damaged;
  library.jpeg_CreateDecompress(&reader, JPEG_LIB_VERSION, sizeof(reader));
  const AtExit frees([&] { library.jpeg_destroy_decompress(&reader); });
  reader.progress = &progress;
  library.jpeg_mem_src(&reader, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  library.jpeg_save_markers(&reader, kExifMarker, UINT16_MAX);
  library.jpeg_read_header(&reader, TRUE);
  const int channels = reader.num_components;
  require(channels == 1 || channels == 3 || channels == 4, "the JPEG picture has {} channels",
          channels);
  StoredPicture picture{new_picture(reader.image_height, reader.image_width, channels),
                        exif_of(reader)};
  library.jpeg_start_decompress(&reader);
  while (reader.output_scanline < reader.output_height) {
    JSAMPROW row = raw<JSAMPLE>(picture.pixels) +
                   int64_t{reader.output_scanline} * reader.output_width * channels;
    library.jpeg_read_scanlines(&reader, &row, 1);
  }
  library.jpeg_finish_decompress(&reader);
  if (channels == 4) picture.pixels = rgb_from_cmyk(picture.pixels);
  return picture;
}

}  // namespace onnxkit
