#include <libexif/exif-data.h>

#include "core/at_exit.hpp"
#include "core/shared_library.hpp"
#include "media/pictures/codecs.hpp"

namespace onnxkit {
namespace {

struct Exif : SharedLibrary {
  Exif() : SharedLibrary("libexif.so.12") {}
  ONNXKIT_IMPORT(exif_data_new_from_data);
  ONNXKIT_IMPORT(exif_data_unref);
  ONNXKIT_IMPORT(exif_data_get_byte_order);
  ONNXKIT_IMPORT(exif_content_get_entry);
  ONNXKIT_IMPORT(exif_get_short);
  ONNXKIT_IMPORT(exif_get_long);
};

}  // namespace

int exif_orientation(std::string_view exif) {
  static const Exif library;
  const std::string block = std::string(kExifMagic).append(exif);
  ExifData* data = library.exif_data_new_from_data(
      reinterpret_cast<const unsigned char*>(block.data()), block.size());
  if (data == nullptr) throw std::bad_alloc();
  const AtExit frees([&] { library.exif_data_unref(data); });
  const ExifEntry* entry =
      library.exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < 2) return 1;
  const ExifByteOrder order = library.exif_data_get_byte_order(data);
  const int64_t value = entry->format == EXIF_FORMAT_LONG && entry->size >= 4
                            ? library.exif_get_long(entry->data, order)
                            : library.exif_get_short(entry->data, order);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

}  // namespace onnxkit
