#include "core/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "core/text.hpp"

namespace onnxkit {
namespace {

std::string last_error() { return lower_case(std::generic_category().message(errno)); }

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

std::string read_stream(int descriptor) {
  std::string content;
  std::array<char, 1 << 16> buffer{};
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) fail("cannot read it: {}", last_error());
    if (count > 0) content.append(buffer.data(), count);
  }
  return content;
}

/// Unlike std::filesystem::canonical, it follows a link to a file that is not there yet.
Path end_of_links(Path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; std::filesystem::is_symlink(path, ignored); ++links) {
    require(links < kMostLinks, "cannot write {}: its links form a loop", file_label(path));
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

}  // namespace

Bytes read_file(const Path& path) {
  const Descriptor file{path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0)
    throw Error("cannot open it: " + last_error(), "check the path", ErrorKind::File);
  if (S_ISDIR(status.st_mode)) throw Error("it is a folder, not a file", "", ErrorKind::File);

  const size_t size = status.st_size;
  void* address = S_ISREG(status.st_mode) && size > 0
                      ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0)
                      : MAP_FAILED;
  if (address == MAP_FAILED) return Bytes::of(read_stream(file.number));
  return {{static_cast<const char*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); }),
          true};
}

Bytes borrowed(const Bytes& bytes) {
  constexpr int64_t kWorthACall = 1 << 16;
  if (!bytes.mapped || bytes.size() < kWorthACall) return bytes;
  const auto release = [bytes](const void* start) {
    const size_t into_page = std::bit_cast<std::uintptr_t>(start) % getpagesize();
    madvise(const_cast<char*>(bytes.view.data()) - into_page, bytes.view.size() + into_page,
            MADV_DONTNEED);
  };
  return {bytes.view, std::shared_ptr<const void>(bytes.view.data(), release), true};
}

AtomicFile::AtomicFile(Path path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    check(descriptor_ >= 0);
    return;
  }
  // Renaming would ask only the folder for leave, and nobody asks it of root.
  if (exists && ((existing.st_mode & 0222) == 0 || access(path_.c_str(), W_OK) != 0)) {
    throw Error(str("cannot replace {}: it is read-only", file_label(path_)),
                "choose another name, or make it writable");
  }
  static std::atomic<int> count = 0;
  target_ = end_of_links(path_);
  temporary_.emplace(target_.parent_path() / str(".onnxkit-{}-{}.part", getpid(), count++));
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ =
        open((target_.parent_path() / ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  nameless_ = descriptor_ >= 0;
  if (!nameless_)
    descriptor_ = open(temporary_->c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  check(descriptor_ >= 0);
  if (!exists) return;
  if (fchown(descriptor_, existing.st_uid, existing.st_gid) != 0) {
    constexpr auto kUnchanged = static_cast<uid_t>(-1);
    const bool keeps_group = fchown(descriptor_, kUnchanged, existing.st_gid) == 0;
    note("{} cannot keep its {}", file_label(path_), keeps_group ? "owner" : "owner and group");
  }
  fchmod(descriptor_, existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    check(count > 0);
    bytes.remove_prefix(count);
    size_ += count;
  }
}

void AtomicFile::write_at(int64_t offset, std::string_view bytes) {
  check(pwrite(descriptor_, bytes.data(), bytes.size(), offset) == std::ssize(bytes));
}

void AtomicFile::align(int64_t alignment) {
  write(std::string(round_up(size_, alignment) - size_, '\0'));
}

void AtomicFile::commit(Manner manner) {
  if (nameless_)
    check(linkat(AT_FDCWD, str("/proc/self/fd/{}", descriptor_).c_str(), AT_FDCWD,
                 temporary_->c_str(), AT_SYMLINK_FOLLOW) == 0);
  check(close(std::exchange(descriptor_, -1)) == 0);
  if (!temporary_) return;
  const bool replaces = access(target_.c_str(), F_OK) == 0;
  check(rename(temporary_->c_str(), target_.c_str()) == 0);
  temporary_.reset();
  if (replaces && manner == Openly) note("replaced the existing {}", file_label(path_));
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded)
    throw Error(str("cannot write {}: {}", path_.string(), last_error()), "", ErrorKind::File);
}

void write_file(const Path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  require(!error, "cannot create the folder {}: {}", file_label(path), lower_case(error.message()));
}

std::optional<Path> file_beside(const Path& model, const Path& name) {
  if (model.empty() || model == "-") return std::nullopt;
  std::error_code ignored;
  Path beside = model.parent_path() / name;
  if (std::filesystem::exists(beside, ignored)) return beside;
  const Path folder = std::filesystem::absolute(model).lexically_normal().parent_path();
  Path above = folder.parent_path() / name;
  if (folder.filename() == kHubFolder && std::filesystem::exists(above, ignored)) return above;
  return std::nullopt;
}

std::string file_label(const Path& path) {
  return path == "-" ? "standard input" : printable(path.string());
}

std::string extension_of(const Path& path) { return lower_case(path.extension().string()); }

}  // namespace onnxkit
