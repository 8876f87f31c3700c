#include <zip.h>
#include <zlib.h>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "formats/archives.hpp"
#include "formats/npy.hpp"

namespace onnxkit {
namespace {

Bytes read_member(zip_t* archive, const zip_stat_t& member, int64_t archive_size) {
  require_plausible_expansion(archive_size,
                              static_cast<int64_t>(std::min<zip_uint64_t>(member.size, INT64_MAX)));
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  require(file != nullptr, "it cannot be unpacked: {}", zip_strerror(archive));
  // Asking for one byte more makes the library compare the checksum.
  const std::shared_ptr<void> memory = allocate(static_cast<int64_t>(member.size) + 1);
  const zip_int64_t count = zip_fread(file.get(), memory.get(), member.size + 1);
  require(std::cmp_equal(count, member.size), "it is damaged");
  return {{static_cast<const char*>(memory.get()), member.size}, memory};
}

template <class... Numbers>
std::string fields(Numbers... numbers) {
  return (std::string(bytes_of(numbers)) + ...);
}

using U16 = std::uint16_t;
using U32 = std::uint32_t;

}  // namespace

bool is_zip(std::string_view content) {
  return content.starts_with("PK\x03\x04") || content.starts_with("PK\x05\x06");
}

std::vector<NamedValue> read_npz(const Bytes& file) {
  zip_source_t* source = zip_source_buffer_create(file.view.data(), file.view.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (archive == nullptr) {
    zip_source_free(source);
    fail("it is a truncated or damaged zip archive");
  }
  std::vector<NamedValue> arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    require(zip_stat_index(archive.get(), index, 0, &member) == 0, "it is a damaged zip archive");
    const std::string name = member.name;
    if (!name.ends_with(".npy")) {
      throw Error(
          str("it is a zip archive, such as a PyTorch file, that holds {} and not only arrays",
              quote(name)),
          "save arrays with numpy.savez");
    }
    arrays.push_back(
        {name.substr(0, name.size() - 4),
         with_context([&] { return quote(name); },
                      [&] { return read_npy(read_member(archive.get(), member, file.size())); })});
  }
  return arrays;
}

// libzip writes only when all members are known, and to a file of its own. Stored ZIP64 records are
// simple enough to stream by hand.
void write_npz(const NamedWeights& arrays, const Path& path) {
  constexpr U16 kVersion = 45;
  constexpr U16 kUtf8Names = 0x800;
  constexpr U16 kFirstOf1980 = 0x21;
  constexpr U32 kSeeExtra = 0xFFFFFFFF;
  AtomicFile file(path);
  std::string directory;
  for (const auto& [key, weight] : arrays) {
    const std::string name = key + ".npy";
    require(std::in_range<U16>(name.size()), "a name is too long for a .npz file");
    const std::string content = write_npy(weight.load());
    const int64_t size = std::ssize(content);
    const auto crc = static_cast<U32>(
        crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()));
    const std::string common = fields(kVersion, kUtf8Names, U16{0}, U16{0}, kFirstOf1980, crc,
                                      kSeeExtra, kSeeExtra, static_cast<U16>(name.size()));
    directory += str("PK\x01\x02{}{}{}{}{}", fields(kVersion), common,
                     fields(U16{28}, U16{0}, U16{0}, U16{0}, U32{0}, kSeeExtra), name,
                     fields(U16{1}, U16{24}, size, size, file.size()));
    file.write(str("PK\x03\x04{}{}{}{}", common, fields(U16{20}), name,
                   fields(U16{1}, U16{16}, size, size)));
    file.write(content);
  }
  const int64_t start = file.size();
  const int64_t count = std::ssize(arrays);
  const int64_t length = std::ssize(directory);
  file.write(directory);
  // NumPy knows an empty archive only by the plain end record.
  if (count > 0) {
    file.write("PK\x06\x06" + fields(int64_t{44}, kVersion, kVersion, U32{0}, U32{0}, count, count,
                                     length, start));
    file.write("PK\x06\x07" + fields(U32{0}, start + length, U32{1}));
  }
  const U32 mark = count > 0 ? kSeeExtra : 0;
  file.write("PK\x05\x06" + fields(U32{0}, mark, mark, mark, U16{0}));
  file.commit();
}

}  // namespace onnxkit
