#pragma once

#include <filesystem>

namespace onnxkit {

/// A path whose file, if there is one, is removed with this object or by
/// `discard_unfinished_files`.
class TemporaryName {
 public:
  explicit TemporaryName(std::filesystem::path path);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  const char* c_str() const { return path_.c_str(); }

 private:
  std::filesystem::path path_;
};

}  // namespace onnxkit
