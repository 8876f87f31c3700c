// Highway's scalar conversions are exact. Its vector ones are not where they are emulated, as on
// the x86 baseline: there they widen a float16 infinity or NaN to a finite number.
#include "core/halves.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace onnxkit {
namespace {

template <class T>
T without_payload(T x) {
  return std::isnan(x) ? std::copysign(T{NAN}, x) : x;
}

/// Without F16C, looking a float16 up is several times faster than converting it.
const std::vector<float>& float16_values() {
  static const std::vector<float> table = [] {
    std::vector<float> values(UINT16_MAX + 1);
    for (size_t pattern = 0; pattern < values.size(); ++pattern)
      values[pattern] = without_payload(hwy::F32FromF16(hwy::float16_t::FromBits(pattern)));
    return values;
  }();
  return table;
}

/// Has no branch, so that a loop of it is vectorised on any processor. Highway's takes 10 ns.
std::uint16_t float16_of(float x) {
  constexpr std::int32_t kSmallestNormal = 0x38800000;
  constexpr std::int32_t kInfinity = 0x7F800000;
  constexpr std::int32_t kBeyondRange = 0x47800000;
  const auto pick = [](bool first, std::int32_t a, std::int32_t b) {
    return b ^ ((a ^ b) & -static_cast<std::int32_t>(first));
  };
  const auto bits = std::bit_cast<std::int32_t>(x);
  const std::int32_t size = bits & INT32_MAX;
  // The last bit of 0.5 is worth that of a denormal float16, so the addition rounds.
  const std::int32_t denormal =
      std::bit_cast<std::int32_t>(std::abs(x) + 0.5F) - std::bit_cast<std::int32_t>(0.5F);
  // The exponent's bias goes from 127 to 15, and 13 bits are rounded off, a tie to even.
  const std::int32_t normal = (size - ((127 - 15) << 23) + 0xFFF + ((size >> 13) & 1)) >> 13;
  const std::int32_t result = pick(size >= kBeyondRange, pick(size > kInfinity, 0x7E00, 0x7C00),
                                   pick(size < kSmallestNormal, denormal, normal));
  return static_cast<std::uint16_t>(result | ((bits >> 16) & 0x8000));
}

template <class Half, class Wide>
void encode(std::span<const Wide> from, std::uint16_t* to) {
  std::ranges::transform(from, to, [](Wide x) {
    return hwy::BitCastScalar<std::uint16_t>(hwy::ConvertScalarTo<Half>(without_payload(x)));
  });
}

}  // namespace

void decode_halves(DType dtype, std::span<const std::uint16_t> from, float* to) {
  if (dtype == DType::Float16) {
    const float* values = float16_values().data();
    std::ranges::transform(from, to, [=](std::uint16_t pattern) { return values[pattern]; });
    return;
  }
  std::ranges::transform(from, to, [](std::uint16_t pattern) {
    return without_payload(hwy::F32FromBF16(hwy::bfloat16_t::FromBits(pattern)));
  });
}

void encode_halves(DType dtype, std::span<const float> from, std::uint16_t* to) {
  if (dtype != DType::Float16) return encode<hwy::bfloat16_t>(from, to);
  for (size_t i = 0; i < from.size(); ++i) to[i] = float16_of(from[i]);
}

void encode_halves(DType dtype, std::span<const double> from, std::uint16_t* to) {
  if (dtype == DType::Float16) return encode<hwy::float16_t>(from, to);
  encode<hwy::bfloat16_t>(from, to);
}

}  // namespace onnxkit
