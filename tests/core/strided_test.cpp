#include "core/strided.hpp"

#include <gmock/gmock.h>

#include "core/cast.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;

Tensor counting(const Shape& shape) {
  Tensor tensor(DType::Int64, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) raw<int64_t>(tensor)[i] = i;
  return tensor;
}

struct Walk {
  Shape shape;
  Strides strides;
  Ints offsets;
};

std::vector<Walk> walks() {
  return {{.shape = {}, .strides = {}, .offsets = {0}},
          {.shape = {2, 0}, .strides = {0, 1}, .offsets = {}},
          {.shape = {2, 3}, .strides = {3, 1}, .offsets = {0, 1, 2, 3, 4, 5}},
          {.shape = {2, 3}, .strides = {1, 2}, .offsets = {0, 2, 4, 1, 3, 5}},
          {.shape = {2, 3}, .strides = {0, 1}, .offsets = {0, 1, 2, 0, 1, 2}},
          {.shape = {2, 1, 2}, .strides = {5, 99, -1}, .offsets = {0, -1, 5, 4}},
          {.shape = {2, 2, 2}, .strides = {1, 10, 0}, .offsets = {0, 0, 10, 10, 1, 1, 11, 11}}};
}

Ints offsets_by_runs(const Walker& walker, int64_t first, int64_t last) {
  Ints offsets;
  walker.walk(first, last, [&](const Walker::Run& run) {
    for (int64_t i = 0; i < run.length; ++i) offsets.push_back(run.at(0, i));
  });
  return offsets;
}

Ints offsets_by_blocks(const Walker& walker, int64_t first, int64_t last, int64_t most) {
  Ints offsets;
  walker.walk_blocks(first, last, most, [&](const Walker::Block& block) {
    EXPECT_LE(block.rows * block.length, most);
    for (int64_t i = 0; i < block.rows * block.length; ++i)
      offsets.push_back(block.at(0, i % block.length) + i / block.length * block.row_step[0]);
  });
  return offsets;
}

TEST(Walker, VisitsEveryRangeInOrder) {
  for (const auto& [shape, strides, offsets] : walks()) {
    const Walker walker(shape, {strides});
    ASSERT_EQ(walker.size(), std::ssize(offsets));
    for (int64_t first = 0; first <= walker.size(); ++first) {
      for (int64_t last = first; last <= walker.size(); ++last) {
        SCOPED_TRACE(str("{} by {}, from {} to {}", shape, strides, first, last));
        const Ints expected(offsets.begin() + first, offsets.begin() + last);
        EXPECT_EQ(offsets_by_runs(walker, first, last), expected);
        for (const int64_t most : {1, 2, 5, 100})
          EXPECT_EQ(offsets_by_blocks(walker, first, last, most), expected);
      }
    }
  }
}

TEST(Walker, JoinsTheAxesThatAllOperandsAllow) {
  Ints lengths;
  Walker({2, 3, 4}, {{12, 4, 1}, {0, 4, 1}}).walk([&](const Walker::Run& run) {
    lengths.push_back(run.length);
  });
  EXPECT_THAT(lengths, ElementsAre(12, 12));
}

TEST(Strided, TransposesAsNumPyDoes) {
  const Tensor result = transposed(counting({2, 2, 3}), {2, 0, 1});
  EXPECT_THAT(result.shape(), ElementsAre(3, 2, 2));
  EXPECT_EQ(to_vector<int64_t>(result), (Ints{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}));
}

TEST(Strided, BroadcastsStrings) {
  Tensor result(DType::String, {2, 2, 2});
  broadcast_into(tensor_of<std::string>({2, 1}, {"a", "b"}), result);
  EXPECT_THAT(to_vector<std::string>(result), ElementsAre("a", "a", "b", "b", "a", "a", "b", "b"));
}

TEST(Strided, CopiesABoxAndNothingElse) {
  Tensor result(DType::Int64, {2, 3});
  copy_box({2, 2}, counting({3, 3}), {.strides = {-3, -1}, .offset = 8}, result,
           {.strides = {3, 1}, .offset = 1});
  EXPECT_THAT(to_vector<int64_t>(result), ElementsAre(0, 8, 7, 0, 5, 4));
}

}  // namespace
}  // namespace onnxkit::test
