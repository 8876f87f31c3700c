// Reading files by mapping them, and writing them whole or not at all.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "core/bytes.hpp"
#include "core/temporary_name.hpp"

namespace onnxkit {

using Path = std::filesystem::path;

/// The file's content, mapped where possible. "-" is standard input.
/// Errors name the cause but not the file, which the caller knows better how to describe.
Bytes read_file(const Path& path);

/// The same bytes, whose pages leave memory once the last copy of the result is gone. This is what
/// lets a model stream through that is larger than memory.
Bytes borrowed(const Bytes& bytes);

/// A file that takes its name only on `commit`. Until then an existing one stays untouched. It
/// takes over that one's owner and mode, and refuses to replace one that is read-only.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  int64_t size() const { return size_; }
  void write(std::string_view bytes);
  /// Overwrites bytes that were written before.
  void write_at(int64_t offset, std::string_view bytes);
  /// Appends zeros up to a multiple of `alignment`.
  void align(int64_t alignment);
  /// Whether to note it when this replaces a file.
  enum Manner : std::uint8_t { Openly, Quietly };
  void commit(Manner manner = Openly);

 private:
  void check(bool succeeded) const;

  Path path_;
  /// `path_` with links resolved.
  Path target_;
  /// None for a device or a pipe, which is written in place.
  std::optional<TemporaryName> temporary_;
  /// Where the file system allows, the file has no name until `commit`, so a kill leaves nothing.
  bool nameless_ = false;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

void write_file(const Path& path, std::string_view bytes);

/// With its parents, unless it is there.
void make_folder(const Path& path);

/// Model hubs keep a model in a folder of this name, and its settings above that.
inline constexpr std::string_view kHubFolder = "onnx";

/// The file of this name that belongs to a model's file, if there is one.
std::optional<Path> file_beside(const Path& model, const Path& name);

/// The path, for messages.
std::string file_label(const Path& path);

/// The extension in lower case, with its dot.
std::string extension_of(const Path& path);

}  // namespace onnxkit
