// Each input in findings/TARGET once ended in something worse than a refusal.
#include <gtest/gtest.h>

#include "fuzz/targets.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

TEST(FuzzFindings, EndInAResultOrARefusal) {
  int count = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(source_folder() / "tests/fuzz/findings")) {
    if (!entry.is_regular_file()) continue;
    EXPECT_NO_THROW(try_input(entry.path().parent_path().filename(), read_file(entry.path()).view))
        << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace

}  // namespace onnxkit::test
