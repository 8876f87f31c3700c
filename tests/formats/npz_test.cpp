#include <sys/stat.h>

#include <future>

#include "formats/archives.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

TEST(Npz, KeepsNamesAndOrder) {
  const ScratchFolder folder;
  for (const Strings& names : {Strings{}, Strings{"z", "", "/a/b:0", "é漢", "\x01é", "\xff"}}) {
    NamedWeights arrays;
    for (const std::string& name : names)
      arrays.emplace_back(name, random_floats({std::ssize(arrays), 3000}));
    write_npz(arrays, folder / "a.npz");
    const std::vector<NamedValue> read = read_npz(read_file(folder / "a.npz"));
    ASSERT_EQ(read.size(), names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      EXPECT_EQ(read[i].name, names[i]);
      EXPECT_TRUE(identical(read[i].value.tensor(), arrays[i].second.load()));
    }
  }
}

TEST(Npz, AWeightThatFailsLeavesTheOldFile) {
  const ScratchFolder folder;
  write_file(folder / "a.npz", "old");
  const Weight broken = Weight::computed(DType::Float32, {1}, []() -> Tensor { fail("no data"); });
  const NamedWeights arrays = {{"good", random_floats({3})}, {"bad", broken}};
  EXPECT_THAT([&] { write_npz(arrays, folder / "a.npz"); }, is_refused("no data"));
  EXPECT_EQ(read_file(folder / "a.npz").view, "old");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 1);
}

TEST(Npz, APipeGetsTheSameBytesAsAFile) {
  const ScratchFolder folder;
  const NamedWeights arrays = {{"a", random_floats({50000})}, {"b", random_floats({2})}};
  ASSERT_EQ(mkfifo((folder / "pipe.npz").c_str(), 0600), 0);
  auto piped = std::async(std::launch::async, [&] { return read_file(folder / "pipe.npz"); });
  write_npz(arrays, folder / "pipe.npz");
  write_npz(arrays, folder / "file.npz");
  EXPECT_TRUE(piped.get().view == read_file(folder / "file.npz").view);
}

}  // namespace
}  // namespace onnxkit::test
