#pragma once

#include "core/files.hpp"

namespace onnxkit::test {

Path source_folder();

/// ONNX's backend tests, from its Python package.
Path onnx_test_data();
/// Those of the newest ONNX, which replace the ones there.
Path node_tests();

/// An empty folder that is removed again.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

}  // namespace onnxkit::test
