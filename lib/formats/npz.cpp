#include <zip.h>

#include <deque>

#include "core/function_ref.hpp"
#include "core/limits.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "formats/archives.hpp"
#include "formats/npy.hpp"

namespace onnxkit {
namespace {

struct Libzip : SharedLibrary {
  Libzip() : SharedLibrary("libzip.so.5") {}
  ONNXKIT_IMPORT(zip_close);
  ONNXKIT_IMPORT(zip_discard);
  ONNXKIT_IMPORT(zip_fclose);
  ONNXKIT_IMPORT(zip_file_add);
  ONNXKIT_IMPORT(zip_file_set_dostime);
  ONNXKIT_IMPORT(zip_fopen_index);
  ONNXKIT_IMPORT(zip_fread);
  ONNXKIT_IMPORT(zip_get_num_entries);
  ONNXKIT_IMPORT(zip_open_from_source);
  ONNXKIT_IMPORT(zip_set_archive_flag);
  ONNXKIT_IMPORT(zip_set_file_compression);
  ONNXKIT_IMPORT(zip_source_buffer_create);
  ONNXKIT_IMPORT(zip_source_free);
  ONNXKIT_IMPORT(zip_source_function);
  ONNXKIT_IMPORT(zip_source_function_create);
  ONNXKIT_IMPORT(zip_source_seek_compute_offset);
  ONNXKIT_IMPORT(zip_stat_index);
  ONNXKIT_IMPORT(zip_strerror);
};

const Libzip& library() {
  static const Libzip loaded;
  return loaded;
}

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

Bytes read_member(zip_t* archive, const zip_stat_t& member, int64_t archive_size) {
  require_plausible_expansion(archive_size,
                              static_cast<int64_t>(std::min<zip_uint64_t>(member.size, INT64_MAX)));
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      library().zip_fopen_index(archive, member.index, 0), library().zip_fclose);
  require(file != nullptr, "it cannot be unpacked: {}", library().zip_strerror(archive));
  // Asking for one byte more makes the library compare the checksum.
  const std::shared_ptr<void> memory = allocate(static_cast<int64_t>(member.size) + 1);
  const zip_int64_t count = library().zip_fread(file.get(), memory.get(), member.size + 1);
  require(std::cmp_equal(count, member.size), "it is damaged");
  return {{static_cast<const char*>(memory.get()), member.size}, memory};
}

/// libzip does all its work as the archive closes, through callbacks: it asks for each member's
/// content in turn, so that only one is in memory, and hands over the bytes of the archive.
class NpzWriter {
 public:
  explicit NpzWriter(const Path& path) : file_(path) {
    zip_source_t* sink = library().zip_source_function_create(on_archive, this, nullptr);
    archive_.reset(library().zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, nullptr));
    if (archive_ == nullptr) {
      library().zip_source_free(sink);
      fail("cannot start a zip archive");
    }
    check(library().zip_set_archive_flag(archive_.get(),
                                         ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1));
  }

  void add(const std::string& name, const Weight& weight) {
    // A fixed date makes the file depend on the arrays alone.
    constexpr zip_uint16_t kFirstOf1980 = 0x21;
    require(std::in_range<zip_uint16_t>(name.size()), "a name is too long for a .npz file");
    require(name.find('\0') == std::string::npos, "a .npz file cannot hold the name {}",
            quote(name));
    Member& member = members_.emplace_back(Member{.writer = this, .weight = weight});
    zip_source_t* source = library().zip_source_function(archive_.get(), on_member, &member);
    const zip_int64_t index =
        library().zip_file_add(archive_.get(), name.c_str(), source, ZIP_FL_OVERWRITE);
    if (index < 0) library().zip_source_free(source);
    check(index);
    check(library().zip_set_file_compression(archive_.get(), index, ZIP_CM_STORE, 0));
    check(library().zip_file_set_dostime(archive_.get(), index, 0, kFirstOf1980, 0));
  }

  void commit() {
    check(library().zip_close(archive_.get()));
    std::ignore = archive_.release();
    file_.write(held_);
    file_.commit();
  }

 private:
  struct Member {
    NpzWriter* writer;
    Weight weight;
  };

  static zip_int64_t on_archive(void* self, void* data, zip_uint64_t size,
                                zip_source_cmd_t command) {
    auto& writer = *static_cast<NpzWriter*>(self);
    return writer.shielded([&] { return writer.serve_archive(command, data, size); });
  }

  static zip_int64_t on_member(void* self, void* data, zip_uint64_t size,
                               zip_source_cmd_t command) {
    const auto& member = *static_cast<const Member*>(self);
    return member.writer->shielded(
        [&] { return member.writer->serve_member(member.weight, command, data, size); });
  }

  /// An exception must not pass through C, so it waits for `check`.
  zip_int64_t shielded(FunctionRef<zip_int64_t()> work) noexcept {
    try {
      return work();
    } catch (...) {
      failure_ = std::current_exception();
      return -1;
    }
  }

  void check(zip_int64_t result) const {
    if (failure_) std::rethrow_exception(failure_);
    if (result < 0) fail("cannot write a zip archive: {}", library().zip_strerror(archive_.get()));
  }

  zip_int64_t serve_archive(zip_source_cmd_t command, void* data, zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_WRITE:
        held_.replace(position_ - file_.size(), size, static_cast<const char*>(data), size);
        position_ += size;
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_SEEK_WRITE:
        return seek(data, size);
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(position_);
      default:
        return 0;
    }
  }

  /// After each member libzip goes back to complete its header, and then to the end. A pipe cannot
  /// go back, so the member is held until then.
  zip_int64_t seek(void* data, zip_uint64_t size) {
    const int64_t end = file_.size() + std::ssize(held_);
    const zip_int64_t target =
        library().zip_source_seek_compute_offset(position_, end, data, size, nullptr);
    if (target < file_.size()) return -1;
    position_ = target;
    if (target == end) {
      file_.write(held_);
      std::string().swap(held_);
    }
    return 0;
  }

  zip_int64_t serve_member(const Weight& weight, zip_source_cmd_t command, void* data,
                           zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_OPEN:
        content_ = Bytes::of(write_npy(weight.load()));
        held_.reserve(held_.size() + content_.size());
        return 0;
      case ZIP_SOURCE_READ: {
        const size_t count = content_.view.copy(static_cast<char*>(data), size);
        content_.view.remove_prefix(count);
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_CLOSE:
        content_ = {};
        return 0;
      default:
        return 0;
    }
  }

  AtomicFile file_;
  /// What is still to be read of the present member.
  Bytes content_;
  /// The bytes that follow those in the file.
  std::string held_;
  zip_uint64_t position_ = 0;
  std::exception_ptr failure_;
  std::deque<Member> members_;
  // Last, since discarding it makes callbacks.
  Archive archive_{nullptr, library().zip_discard};
};

}  // namespace

bool is_zip(std::string_view content) {
  return content.starts_with("PK\x03\x04") || content.starts_with("PK\x05\x06");
}

std::vector<NamedValue> read_npz(const Bytes& file) {
  zip_source_t* source =
      library().zip_source_buffer_create(file.view.data(), file.view.size(), 0, nullptr);
  const Archive archive(library().zip_open_from_source(source, ZIP_RDONLY, nullptr),
                        library().zip_discard);
  if (archive == nullptr) {
    library().zip_source_free(source);
    fail("it is a truncated or damaged zip archive");
  }
  std::vector<NamedValue> arrays;
  for (zip_int64_t index = 0; index < library().zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    require(library().zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &member) == 0,
            "it is a damaged zip archive");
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

void write_npz(const NamedWeights& arrays, const Path& path) {
  NpzWriter writer(path);
  for (const auto& [name, weight] : arrays) writer.add(name + ".npy", weight);
  writer.commit();
}

}  // namespace onnxkit
