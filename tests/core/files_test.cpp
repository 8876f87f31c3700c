#include "core/files.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

TEST(TemporaryName, AnInterruptRemovesOnlyUnfinishedFiles) {
  const ScratchFolder folder;
  {
    const TemporaryName earlier(folder / "finished");
  }
  write_file(folder / "finished", "whole");
  const TemporaryName name(folder / "unfinished.part");
  std::ofstream(name.c_str()) << "half";
  discard_unfinished_files();
  EXPECT_FALSE(std::filesystem::exists(folder / "unfinished.part"));
  EXPECT_EQ(read_file(folder / "finished").view, "whole");
}

}  // namespace
}  // namespace onnxkit::test
