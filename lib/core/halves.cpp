// Highway's scalar conversions are exact. Its vector ones are not where they are emulated, as on
// the x86 baseline: there they widen a float16 infinity or NaN to a finite number.
#include "core/halves.hpp"

#include <hwy/base.h>

#include <algorithm>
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
  if (dtype == DType::Float16) return encode<hwy::float16_t>(from, to);
  encode<hwy::bfloat16_t>(from, to);
}

void encode_halves(DType dtype, std::span<const double> from, std::uint16_t* to) {
  if (dtype == DType::Float16) return encode<hwy::float16_t>(from, to);
  encode<hwy::bfloat16_t>(from, to);
}

}  // namespace onnxkit
