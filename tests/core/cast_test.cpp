#include "core/cast.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

namespace onnxkit::test {
namespace {

using enum DType;
using testing::ElementsAre;

constexpr double kInfinity = HUGE_VAL;

int pattern_of(const Tensor& tensor, int64_t index = 0) {
  return bit_width(tensor.dtype()) == 16 ? raw<std::uint16_t>(tensor)[index]
                                         : raw<std::uint8_t>(tensor)[index];
}

// From IEEE 754 and from the tables of ONNX's float8 and float4 specifications.
TEST(NarrowFloats, HaveTheSpecifiedPatterns) {
  struct Case {
    DType dtype;
    double value;
    int pattern;
    bool saturate = true;
  };
  const std::vector<Case> cases = {
      {Float16, -0.0, 0x8000},
      {Float16, 65519, 0x7BFF},
      {Float16, 65520, 0x7C00},
      {Float16, 1e30, 0x7C00},
      {Float16, -kInfinity, 0xFC00},
      {Float16, 0x1p-140, 0},
      {BFloat16, 0x1.FEp127, 0x7F7F},
      {BFloat16, 0x1.FFp127, 0x7F80},
      {BFloat16, -0x1p-133, 0x8001},
      {Float8E4M3FN, 448, 0x7E},
      {Float8E4M3FN, 0x1p-9, 0x01},
      {Float8E4M3FN, 17, 0x58},
      {Float8E4M3FN, 19, 0x5A},
      {Float8E4M3FN, -1000, 0xFE},
      {.dtype = Float8E4M3FN, .value = 1000, .pattern = 0x7F, .saturate = false},
      {Float8E4M3FNUZ, 240, 0x7F},
      {Float8E4M3FNUZ, -0.0, 0x00},
      {Float8E4M3FNUZ, NAN, 0x80},
      {Float8E5M2, 1e9, 0x7B},
      {.dtype = Float8E5M2, .value = 1e9, .pattern = 0x7C, .saturate = false},
      {Float8E5M2FNUZ, 0x1p-17, 0x01},
      {Float4E2M1, 2.5, 0x4},
      {Float4E2M1, -100, 0xF},
      {Float8E8M0, 1, 127},
      {Float8E8M0, 1.125, 128},
      {Float8E8M0, NAN, 0xFF}};
  for (const auto& [dtype, value, pattern, saturate] : cases) {
    for (const Tensor& wide : {scalar_of(value), scalar_of(static_cast<float>(value))}) {
      EXPECT_EQ(pattern_of(cast(wide, dtype, {.saturate = saturate})), pattern)
          << str("{} from {} to {}", value, wide, dtype);
    }
  }
}

struct Half {
  DType dtype;
  int mantissa_bits, bias, infinity, nan;

  /// By the definition of the format. Infinity counts as the next power of two, as in rounding.
  double value(int pattern) const {
    const int exponent = pattern >> mantissa_bits;
    const double fraction = std::ldexp(pattern % (1 << mantissa_bits), -mantissa_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                         : std::ldexp(1 + fraction, exponent - bias);
  }
};

constexpr std::array kHalves = {
    Half{.dtype = Float16, .mantissa_bits = 10, .bias = 15, .infinity = 0x7C00, .nan = 0x7E00},
    Half{.dtype = BFloat16, .mantissa_bits = 7, .bias = 127, .infinity = 0x7F80, .nan = 0x7FC0}};

TEST(Halves, EveryPatternHasItsValue) {
  for (const Half& half : kHalves) {
    Tensor patterns(half.dtype, {0x10000});
    for (int i = 0; i < 0x10000; ++i) raw<std::uint16_t>(patterns)[i] = i;
    const std::vector<float> values = to_vector<float>(patterns);
    for (int i = 0; i < 0x8000; ++i) {
      float expected = i == half.infinity ? INFINITY : NAN;
      if (i < half.infinity) expected = static_cast<float>(half.value(i));
      ASSERT_EQ(std::bit_cast<int>(values[i]), std::bit_cast<int>(expected)) << i;
      ASSERT_EQ(std::bit_cast<int>(values[i + 0x8000]), std::bit_cast<int>(-expected)) << i;
    }
  }
}

/// A double just beside a tie would become that tie on a detour through float32.
template <class T>
void expect_nearest_or_even(const Half& half) {
  std::vector<T> values;
  std::vector<int> expected;
  for (int i = 0; i < half.infinity; ++i) {
    const auto tie = static_cast<T>((half.value(i) + half.value(i + 1)) / 2);
    values.insert(values.end(), {static_cast<T>(half.value(i)), std::nextafter(tie, T{0}), tie,
                                 -tie, std::nextafter(tie, T{INFINITY})});
    expected.insert(expected.end(), {i, i, i + i % 2, 0x8000 + i + i % 2, i + 1});
  }
  const Tensor rounded = cast(vector_of(values), half.dtype);
  for (int64_t i = 0; i < rounded.size(); ++i)
    ASSERT_EQ(pattern_of(rounded, i), expected[i]) << values[i];
}

TEST(Halves, EveryTieGoesToEvenAndItsNeighboursToTheNearest) {
  for (const Half& half : kHalves) {
    expect_nearest_or_even<float>(half);
    expect_nearest_or_even<double>(half);
  }
}

TEST(Halves, ANanKeepsOnlyItsSign) {
  const Tensor floats =
      vector_of<float>({std::bit_cast<float>(0x7F800001), std::bit_cast<float>(-1)});
  const Tensor doubles = vector_of<double>(
      {std::bit_cast<double>(0x7FF0000000000001), std::bit_cast<double>(int64_t{-1})});
  for (const Half& half : kHalves) {
    for (const Tensor& nans : {floats, doubles}) {
      EXPECT_EQ(pattern_of(cast(nans, half.dtype), 0), half.nan);
      EXPECT_EQ(pattern_of(cast(nans, half.dtype), 1), half.nan | 0x8000);
    }
  }
}

TEST(Cast, IntegersWrapAndFloatsAreCutTowardsZero) {
  struct Case {
    Tensor from;
    DType to;
    Ints expected;
  };
  const std::vector<Case> cases = {
      {vector_of<int64_t>({127, 128, 256, -129}), Int8, {127, -128, 0, 127}},
      {vector_of<int64_t>({-1, 300}), UInt8, {255, 44}},
      {vector_of<int64_t>({7, 8, -9}), Int4, {7, -8, 7}},
      {vector_of<int64_t>({3, 4, -1}), UInt2, {3, 0, 3}},
      {vector_of<float>({1.9F, -1.9F, NAN}), Int32, {1, -1, 0}},
      {vector_of<double>({1e30, -1e30}), Int64, {INT64_MAX, INT64_MIN}},
      {vector_of<float>({0, -0.0F, 0.1F, NAN}), Bool, {0, 0, 1, 1}},
      {vector_of<std::string>({"+7", "-2.9", "9007199254740993"}),
       Int64,
       {7, -2, 9007199254740993}}};
  for (const auto& [from, to, expected] : cases)
    EXPECT_EQ(to_vector<int64_t>(cast(from, to)), expected) << str("{} to {}", from, to);
}

TEST(Cast, TextIsSpelledAsOnnxSays) {
  EXPECT_THAT(to_vector<std::string>(vector_of<float>({0.1F, NAN, -INFINITY})),
              ElementsAre("0.1", "NaN", "-INF"));
  EXPECT_THAT(to_vector<double>(vector_of<std::string>({"1e-5", "+INF"})),
              ElementsAre(1e-5, kInfinity));
  EXPECT_THROW(cast(scalar_of<std::string>("1 apple"), Float32), Error);
}

}  // namespace
}  // namespace onnxkit::test
