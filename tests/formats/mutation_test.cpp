// Damaged bytes give a result or a refusal. This also runs under AddressSanitizer.
#include <gtest/gtest.h>

#include <random>

#include "formats/npy.hpp"
#include "formats/onnx/wire.hpp"

namespace onnxkit::test {
namespace {

void expect_survives(const std::string& good, const std::function<void(const Bytes&)>& read) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  int refused = 0;
  for (int i = 0; i < 3000; ++i) {
    const auto bad = std::make_shared<std::vector<char>>(
        good.begin(), good.end() - (i % 3 == 0 ? random() % good.size() : 0));
    (*bad)[random() % std::min<size_t>(bad->size(), 80)] = static_cast<char>(random());
    try {
      read({{bad->data(), bad->size()}, bad});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
  EXPECT_LT(refused, 3000);
}

TEST(Mutations, OfANumPyFile) {
  expect_survives(write_npy(tensor_of<float>({2, 3}, {1, 2, 3, 4, 5, 6})), read_npy);
  expect_survives(write_npy(vector_of<std::string>({"one", "three"})), read_npy);
}

TEST(Mutations, OfAModelsMessages) {
  // A graph (field 7) with an initializer (5) with 256 bytes of raw data (9).
  expect_survives("\x3A\x86\x02\x2A\x83\x02\x4A\x80\x02" + std::string(256, 'x'),
                  [](const Bytes& bytes) { without_weights(bytes.view); });
}

}  // namespace

}  // namespace onnxkit::test
