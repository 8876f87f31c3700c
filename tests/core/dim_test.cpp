#include "core/dim.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace onnxkit::test {
namespace {

class DimAlgebra : public testing::Test {
 protected:
  const Dim n = Dim::named("n");
  const Dim m = Dim::named("m");
};

TEST_F(DimAlgebra, EqualExpressionsCompareEqual) {
  const std::vector<std::pair<Dim, Dim>> cases = {{n + m, m + n},
                                                  {(n + 1) * (n - 1), n * n - 1},
                                                  {n + m - n, m},
                                                  {n * 0, 0},
                                                  {floor_div(6 * n, 3), 2 * n},
                                                  {floor_div(2 * n + 1, 2), n},
                                                  {floor_mod(4 * n + 3, 2), 1},
                                                  {min(n, n + 1), n},
                                                  {max(n, 0), n},
                                                  {min(n, m), min(m, n)},
                                                  {broadcast(n, 1), n},
                                                  {broadcast(n, 5), 5},
                                                  {floor_div(Dim(-7), Dim(2)), -4},
                                                  {floor_mod(Dim(-7), Dim(2)), 1},
                                                  {ceil_div(Dim(7), Dim(2)), 4}};
  for (const auto& [a, b] : cases) EXPECT_TRUE(a == b) << str("{} and {}", a, b);
}

TEST_F(DimAlgebra, OnlyWhatHoldsForAllSizesIsProved) {
  EXPECT_TRUE(differ(n, n + 1));
  EXPECT_FALSE(differ(n, m));
  EXPECT_FALSE(differ(n, 2 * n));
  EXPECT_TRUE(at_most(n, n + m));
  EXPECT_FALSE(at_most(1, n));
  EXPECT_FALSE(2 * floor_div(n, 2) == n);
}

TEST_F(DimAlgebra, AnUnknownEqualsOnlyItsCopies) {
  const Dim unknown = Dim::unknown();
  EXPECT_TRUE(unknown + n - n == unknown);
  EXPECT_FALSE(unknown == Dim::unknown());
  EXPECT_FALSE((unknown + n).is_known());
  EXPECT_TRUE(at_most(0, unknown));
  EXPECT_FALSE(at_most(0, Dim::unknown_integer()));
}

TEST_F(DimAlgebra, WhatHasNoValueIsRefused) {
  EXPECT_THROW(n.number(), Error);
  EXPECT_THROW(floor_div(Dim(1), Dim(0)), Error);
  EXPECT_THROW(Dim(INT64_MAX) + 1, Error);
  EXPECT_THROW(broadcast(Dim(2), Dim(3)), Error);
}

/// An expression beside its values, worked out with plain numbers for each n and m below kSide.
struct Sample {
  static constexpr int kSide = 6;
  Dim dim;
  std::vector<double> values{};
};

Sample combine(const Sample& a, const Sample& b, Dim dim, double (*plain)(double, double)) {
  Sample result{.dim = std::move(dim)};
  for (size_t i = 0; i < a.values.size(); ++i)
    result.values.push_back(plain(a.values[i], b.values[i]));
  return result;
}

Sample random_leaf(std::mt19937& random) {
  const int kind = static_cast<int>(random() % 3);
  const int number = static_cast<int>(random() % 10) - 3;
  Sample leaf{.dim = std::array{Dim::named("n"), Dim::named("m"), Dim(number)}.at(kind)};
  for (int i = 0; i < Sample::kSide * Sample::kSide; ++i)
    leaf.values.push_back(std::array{i / Sample::kSide, i % Sample::kSide, number}.at(kind));
  return leaf;
}

Sample random_sample(std::mt19937& random, int depth) {
  if (depth == 0 || random() % 5 == 0) return random_leaf(random);
  const Sample a = random_sample(random, depth - 1);
  const Sample b = random_sample(random, depth - 1);
  const bool can_divide = std::ranges::count(b.values, 0) == 0;
  switch (random() % (can_divide ? 8 : 5)) {
    case 0:
      return combine(a, b, a.dim + b.dim, [](double x, double y) { return x + y; });
    case 1:
      return combine(a, b, a.dim - b.dim, [](double x, double y) { return x - y; });
    case 2:
      return combine(a, b, a.dim * b.dim, [](double x, double y) { return x * y; });
    case 3:
      return combine(a, b, min(a.dim, b.dim), [](double x, double y) { return std::min(x, y); });
    case 4:
      return combine(a, b, max(a.dim, b.dim), [](double x, double y) { return std::max(x, y); });
    case 5:
      return combine(a, b, floor_div(a.dim, b.dim),
                     [](double x, double y) { return std::floor(x / y); });
    case 6:
      return combine(a, b, ceil_div(a.dim, b.dim),
                     [](double x, double y) { return std::ceil(x / y); });
    default:
      return combine(a, b, floor_mod(a.dim, b.dim),
                     [](double x, double y) { return x - y * std::floor(x / y); });
  }
}

TEST(DimProperty, ValuesBoundsAndProofsAgreeWithPlainNumbers) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const Sample a = random_sample(random, 3);
    const Sample b = random_sample(random, 2);
    SCOPED_TRACE(str("seed {}: a = {}, b = {}", seed, a.dim, b.dim));
    const bool equal = a.dim == b.dim;
    const bool unequal = differ(a.dim, b.dim);
    const bool ordered = at_most(a.dim, b.dim);
    for (int i = 0; i < std::ssize(a.values); ++i) {
      const auto x = static_cast<int64_t>(a.values[i]);
      const auto y = static_cast<int64_t>(b.values[i]);
      const Dim with_n = a.dim.substituted({{"n", i / Sample::kSide}});
      ASSERT_EQ(with_n.substituted({{"m", i % Sample::kSide}}).number(), x) << i;
      ASSERT_LE(a.dim.lowest(), x) << i;
      ASSERT_GE(a.dim.highest(), x) << i;
      ASSERT_TRUE((!equal || x == y) && (!unequal || x != y) && (!ordered || x <= y)) << i;
    }
  }
}

}  // namespace
}  // namespace onnxkit::test
