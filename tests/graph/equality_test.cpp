#include "graph/equality.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace onnxkit::test {
namespace {

/// No two are the same, and each call makes them anew.
std::vector<Attributes> all_different() {
  const auto one = [](Attribute::Content content) { return Attributes{{"a", std::move(content)}}; };
  return {{},
          one(int64_t{0}),
          one(0.0F),
          one(-0.0F),
          one(NAN),
          one("0"),
          one(Ints{1, 2}),
          one(Ints{2, 1}),
          one(Floats{NAN, 0.0F}),
          one(Floats{NAN, -0.0F}),
          one(Strings{"ab", "c"}),
          one(Strings{"a", "bc"}),
          one(Weight(scalar_of(0.0F))),
          one(Weight(scalar_of(-0.0F))),
          one(Weight(scalar_of(std::int32_t{0}))),
          one(Weight(vector_of<float>({0}))),
          one(Weight(vector_of<std::string>({"x"}))),
          one(Weight(vector_of<std::string>({"y"}))),
          one(Type{.dtype = DType::Int8}),
          one(AttributeReference{"0"}),
          {{.name = "a", .content = OpaqueAttribute{}, .extras = "x"}},
          {{.name = "a", .content = OpaqueAttribute{}, .extras = "y"}},
          {{"b", int64_t{0}}},
          {{"a", int64_t{0}}, {"b", int64_t{1}}},
          {{"a", int64_t{1}}, {"b", int64_t{0}}}};
}

TEST(Equality, IsToTheLastBit) {
  const std::vector<Attributes> a = all_different();
  const std::vector<Attributes> b = all_different();
  for (size_t i = 0; i < a.size(); ++i) {
    EXPECT_EQ(hash_of(a[i]), hash_of(b[i])) << i;
    for (size_t j = 0; j < b.size(); ++j)
      EXPECT_EQ(same_attributes(a[i], b[j]), i == j) << i << " and " << j;
  }
}

TEST(Equality, IgnoresOrderAndDocStrings) {
  const Attributes a = {{"x", int64_t{1}}, {.name = "y", .content = 2.0F, .extras = "doc"}};
  const Attributes b = {{"y", 2.0F}, {"x", int64_t{1}}};
  EXPECT_TRUE(same_attributes(a, b));
  EXPECT_EQ(hash_of(a), hash_of(b));
}

TEST(Equality, HashesTellTheSlicesOfAGridApart) {
  std::set<size_t> hashes;
  for (int64_t start = 0; start < 40; ++start) {
    for (int64_t end = 0; end < 40; ++end)
      hashes.insert(hash_of({{"starts", Ints{start}}, {"ends", Ints{end}}}));
  }
  EXPECT_EQ(hashes.size(), 1600);
}

}  // namespace
}  // namespace onnxkit::test
