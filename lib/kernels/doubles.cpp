#include "kernels/doubles.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/doubles.cpp"
#include <hwy/foreach_target.h>
// Only after that.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, 8> kDouble;
using Doubles = hn::Vec<decltype(kDouble)>;

void map_doubles(DoubleFunction function, const double* x, double* y, int64_t length) {
  constexpr int64_t kLanes = hn::MaxLanes(kDouble);
  // Highway's functions are precise only within a range. Beyond it, the standard library takes
  // over.
  const auto map = [=](double low, double high, const auto& quick, double (*exact)(double)) {
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes) {
      const Doubles v = hn::LoadU(kDouble, x + i);
      if (hn::AllTrue(kDouble, hn::And(v >= hn::Set(kDouble, low), v <= hn::Set(kDouble, high)))) {
        hn::StoreU(quick(v), kDouble, y + i);
      } else {
        std::transform(x + i, x + i + kLanes, y + i, exact);
      }
    }
    std::transform(x + i, x + length, y + i, exact);
  };
  switch (function) {
    case DoubleFunction::Exp:
      return map(-700, 700, [](Doubles v) { return hn::Exp(kDouble, v); }, std::exp);
    case DoubleFunction::Log:
      return map(1e-300, 1e300, [](Doubles v) { return hn::Log(kDouble, v); }, std::log);
    case DoubleFunction::Tanh:
      return map(-700, 700, [](Doubles v) { return hn::Tanh(kDouble, v); }, std::tanh);
    case DoubleFunction::Sin:
      return map(-1000, 1000, [](Doubles v) { return hn::Sin(kDouble, v); }, std::sin);
    case DoubleFunction::Cos:
      return map(-1000, 1000, [](Doubles v) { return hn::Cos(kDouble, v); }, std::cos);
    case DoubleFunction::Sigmoid:
      return map(
          -700, 700,
          [](Doubles v) {
            const Doubles one = hn::Set(kDouble, 1);
            return one / (one + hn::Exp(kDouble, hn::Neg(v)));
          },
          [](double v) { return 1 / (1 + std::exp(-v)); });
  }
}

void raise_by_logarithms(const float* x, float exponent, float* y, int64_t length) {
  constexpr hn::Rebind<float, decltype(kDouble)> kFloats;
  constexpr int64_t kLanes = hn::MaxLanes(kDouble);
  const auto exact = [=](float base) { return std::pow(base, exponent); };
  // Far past the range of a float, and within that of Highway's function.
  const Doubles limit = hn::Set(kDouble, 200);
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    const Doubles base = hn::PromoteTo(kDouble, hn::LoadU(kFloats, x + i));
    if (!hn::AllTrue(kDouble, hn::And(base > hn::Zero(kDouble), hn::IsFinite(base)))) {
      std::transform(x + i, x + i + kLanes, y + i, exact);
      continue;
    }
    const Doubles power = hn::Log(kDouble, base) * hn::Set(kDouble, exponent);
    hn::StoreU(hn::DemoteTo(kFloats, hn::Exp(kDouble, hn::Clamp(power, hn::Neg(limit), limit))),
               kFloats, y + i);
  }
  std::transform(x + i, x + length, y + i, exact);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(map_doubles);
HWY_EXPORT(raise_by_logarithms);

void apply_to_doubles(DoubleFunction function, const double* x, double* y, int64_t length) {
  HWY_DYNAMIC_DISPATCH(map_doubles)(function, x, y, length);
}

void raise_floats(const float* x, float exponent, float* y, int64_t length) {
  HWY_DYNAMIC_DISPATCH(raise_by_logarithms)(x, exponent, y, length);
}

}  // namespace onnxkit
#endif
