// Highway's scalar conversions are exact. Its vector ones are not where they are emulated, as on
// the x86 baseline: there they widen a float16 infinity or NaN to a finite number.
#include "core/halves.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "core/vectorised.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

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

#ifdef __x86_64__
// Every processor with AVX2 has F16C. These two do whole vectors, and return how far they came.

[[gnu::target("avx2")]] __m256 without_payloads(__m256 x) {
  const __m256 bare = _mm256_or_ps(_mm256_and_ps(x, _mm256_set1_ps(-0.0F)), _mm256_set1_ps(NAN));
  return _mm256_blendv_ps(x, bare, _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}

[[gnu::target("avx2,f16c")]] size_t widen_vectors(std::span<const std::uint16_t> from, float* to) {
  size_t i = 0;
  for (; i + 8 <= from.size(); i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[i]));
    _mm256_storeu_ps(to + i, without_payloads(_mm256_cvtph_ps(halves)));
  }
  return i;
}

[[gnu::target("avx2,f16c")]] size_t narrow_vectors(std::span<const float> from, std::uint16_t* to) {
  size_t i = 0;
  for (; i + 8 <= from.size(); i += 8) {
    const __m256 floats = without_payloads(_mm256_loadu_ps(&from[i]));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  return i;
}
#endif

template <class Half, class Wide>
void encode(std::span<const Wide> from, std::uint16_t* to) {
  std::ranges::transform(from, to, [](Wide x) {
    return hwy::BitCastScalar<std::uint16_t>(hwy::ConvertScalarTo<Half>(without_payload(x)));
  });
}

}  // namespace

void decode_halves(DType dtype, std::span<const std::uint16_t> from, float* to) {
  if (dtype == DType::Float16) {
    size_t i = 0;
#ifdef __x86_64__
    if (may_use_avx2) i = widen_vectors(from, to);
#endif
    for (; i < from.size(); ++i) to[i] = float16_values()[from[i]];
    return;
  }
  std::ranges::transform(from, to, [](std::uint16_t pattern) {
    return without_payload(hwy::F32FromBF16(hwy::bfloat16_t::FromBits(pattern)));
  });
}

void encode_halves(DType dtype, std::span<const float> from, std::uint16_t* to) {
  if (dtype != DType::Float16) return encode<hwy::bfloat16_t>(from, to);
  size_t i = 0;
#ifdef __x86_64__
  if (may_use_avx2) i = narrow_vectors(from, to);
#endif
  for (; i < from.size(); ++i) to[i] = float16_of(from[i]);
}

void encode_halves(DType dtype, std::span<const double> from, std::uint16_t* to) {
  if (dtype == DType::Float16) return encode<hwy::float16_t>(from, to);
  encode<hwy::bfloat16_t>(from, to);
}

}  // namespace onnxkit
