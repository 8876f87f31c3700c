#include "core/narrow_float.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "core/dtype.hpp"

namespace onnxkit {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// Patterns are given without their sign bit.
struct Format {
  int mantissa_bits;
  int bias;
  int largest;
  int nan;
  bool has_infinity = false;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::Float8E5M2:
      return {.mantissa_bits = 2, .bias = 15, .largest = 0x7B, .nan = 0x7E, .has_infinity = true};
    case DType::Float8E4M3FN:
      return {.mantissa_bits = 3, .bias = 7, .largest = 0x7E, .nan = 0x7F};
    // These two spend the pattern of negative zero on NaN.
    case DType::Float8E4M3FNUZ:
      return {.mantissa_bits = 3, .bias = 8, .largest = 0x7F, .nan = 0x80};
    case DType::Float8E5M2FNUZ:
      return {.mantissa_bits = 2, .bias = 16, .largest = 0x7F, .nan = 0x80};
    // These have no NaN; ONNX's reference gives negative zero for one.
    case DType::Float4E2M1:
      return {.mantissa_bits = 1, .bias = 1, .largest = 0x7, .nan = 0x8};
    case DType::Float6E2M3:
      return {.mantissa_bits = 3, .bias = 1, .largest = 0x1F, .nan = 0x20};
    case DType::Float6E3M2:
      return {.mantissa_bits = 2, .bias = 3, .largest = 0x1F, .nan = 0x20};
    default:
      fail("{} is not a narrow float type", dtype);
  }
}

bool lacks_negative_zero(DType dtype) {
  return dtype == DType::Float8E4M3FNUZ || dtype == DType::Float8E5M2FNUZ;
}

float decode(int pattern, DType dtype) {
  if (dtype == DType::Float8E8M0) return pattern == 0xFF ? kNaN : std::ldexp(1.0F, pattern - 127);
  const Format format = format_of(dtype);
  const int sign_bit = 1 << (bit_width(dtype) - 1);
  if (pattern == sign_bit && lacks_negative_zero(dtype)) return kNaN;
  const float sign = (pattern & sign_bit) != 0 ? -1.0F : 1.0F;
  const int magnitude = pattern & (sign_bit - 1);
  if (magnitude > format.largest) {
    const bool infinite = format.has_infinity && magnitude == format.largest + 1;
    return std::copysign(infinite ? std::numeric_limits<float>::infinity() : kNaN, sign);
  }
  const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
  const int significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  return sign *
         std::ldexp(static_cast<float>(significand), exponent - format.bias - format.mantissa_bits);
}

std::uint16_t encode_power_of_two(double value, Narrowing narrowing) {
  if (std::isnan(value)) return 0xFF;
  if (std::isinf(value)) return narrowing.saturate ? 0xFE : 0xFF;
  if (value == 0) return narrowing.saturate ? 0 : 0xFF;
  int exponent = std::ilogb(value);
  const double significand = std::ldexp(std::abs(value), -exponent);
  if (narrowing.power_rounding == PowerRounding::Up && significand > 1) ++exponent;
  if (narrowing.power_rounding == PowerRounding::Nearest && significand >= 1.5) ++exponent;
  if (std::abs(exponent) > 127 && !narrowing.saturate) return 0xFF;
  return std::clamp(exponent, -127, 127) + 127;
}

}  // namespace

std::span<const float> narrow_float_values(DType dtype) {
  static std::array<std::vector<float>, kDTypeCount> tables;
  static std::array<std::once_flag, kDTypeCount> filled;
  std::vector<float>& table = tables.at(static_cast<size_t>(dtype));
  std::call_once(filled.at(static_cast<size_t>(dtype)), [&] {
    for (int pattern = 0; pattern <= UINT8_MAX; ++pattern) table.push_back(decode(pattern, dtype));
  });
  return table;
}

std::uint16_t encode_narrow_float(double value, DType dtype, Narrowing narrowing) {
  if (dtype == DType::Float8E8M0) return encode_power_of_two(value, narrowing);
  const Format format = format_of(dtype);
  const int bits = bit_width(dtype);
  const int sign = std::signbit(value) ? 1 << (bits - 1) : 0;
  if (std::isnan(value)) return sign | format.nan;

  int magnitude = format.largest + 1;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const double significand = std::ldexp(std::abs(value), format.mantissa_bits - exponent);
    // A significand that rounds up to the next power of two carries into the exponent.
    magnitude = ((exponent + format.bias - 1) << format.mantissa_bits) +
                static_cast<int>(std::nearbyint(significand));
  }
  if (magnitude == 0 && lacks_negative_zero(dtype)) return 0;
  if (magnitude <= format.largest) return sign | magnitude;
  if (bits < 8 || narrowing.saturate) return sign | format.largest;
  return sign | (format.has_infinity ? format.largest + 1 : format.nan);
}

}  // namespace onnxkit
