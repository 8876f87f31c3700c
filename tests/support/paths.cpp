#include "support/paths.hpp"

#include <cstdlib>

namespace onnxkit::test {

Path source_folder() { return SOURCE_FOLDER; }

Path onnx_test_data() { return ONNX_TEST_DATA; }

Path node_tests() {
  const char* judges = std::getenv("ONNXKIT_JUDGES");
  require(judges != nullptr && exists(Path(judges) / "node"),
          "ONNX's node tests are missing; ./dev test writes them, and ./dev exec finds them");
  return Path(judges) / "node";
}

ScratchFolder::ScratchFolder() {
  std::string pattern = (std::filesystem::temp_directory_path() / "onnxkit-test-XXXXXX").string();
  require(mkdtemp(pattern.data()) != nullptr, "cannot create {}", pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace onnxkit::test
