#include "kernels/unary.hpp"

#include "kernels/doubles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/unary.cpp"
#include <hwy/foreach_target.h>
// Only after that.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_INLINE void map_rows(const float* x, float* y, int64_t length, int64_t rows, int64_t step,
                         const Function& function) {
  for (int64_t row = 0; row < rows; ++row, x += step, y += step) {
    for_each_vector(length, [&](int64_t i, int64_t count) {
      store(function(load(x + i, count)), y + i, count);
    });
  }
}

HWY_INLINE Vector elu(Vector x, float alpha) {
  // Below -30 the result is -1 to the last bit.
  const Vector below = splat(alpha) * hn::Expm1(kFloat, clamp(x, -30, 0));
  return hn::IfThenElse(x < splat(0), below, x);
}

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, splat(0)) + hn::Log1p(kFloat, exp(hn::Neg(hn::Abs(x))));
}

/// The tanh of softplus is n / (n + 2), with n = e^x (e^x + 2).
HWY_INLINE Vector mish(Vector x) {
  // From 20 on the quotient is 1, and n would soon overflow.
  const Vector power = exp(at_most(x, splat(20)));
  const Vector n = power * (power + splat(2));
  return x * (n / (n + splat(2)));
}

struct Range {
  float low, high;
};

/// Highway's functions are precise only within a range. A vector with a lane beyond it, or with a
/// NaN, goes to the standard library.
template <class Quick>
HWY_INLINE Vector within(Range range, Vector x, const Quick& quick, float (*exact)(float)) {
  if (hn::AllTrue(kFloat, hn::And(x >= splat(range.low), x <= splat(range.high)))) return quick(x);
  std::array<float, kLanes> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = exact(lane);
  return load(lanes.data());
}

void apply_elementary(Unary::Kind kind, const float* from, float* to, int64_t length, int64_t rows,
                      int64_t step) {
  constexpr Range kAngles{-1000, 1000};
  constexpr Range kPowers{-80, 80};
  constexpr float kLarge = 1e18F;
  constexpr float kBelowOne = 1 - 0x1p-24F;
  const auto map = [&](Range range, float (*exact)(float), const auto& quick) {
    map_rows(from, to, length, rows, step,
             [&](Vector x) { return within(range, x, quick, exact); });
  };
  switch (kind) {
    case Unary::Sin:
      return map(kAngles, sinf, [](Vector x) { return hn::Sin(kFloat, x); });
    case Unary::Cos:
      return map(kAngles, cosf, [](Vector x) { return hn::Cos(kFloat, x); });
    case Unary::Tan:
      return map(kAngles, tanf, [](Vector x) { return hn::Sin(kFloat, x) / hn::Cos(kFloat, x); });
    case Unary::Log:
      return map({1e-37F, 1e38F}, logf, [](Vector x) { return hn::Log(kFloat, x); });
    case Unary::Log1p:
      return map({-kBelowOne, kLarge}, log1pf, [](Vector x) { return hn::Log1p(kFloat, x); });
    case Unary::Expm1:
      return map(kPowers, expm1f, [](Vector x) { return hn::Expm1(kFloat, x); });
    case Unary::Asin:
      return map({-1, 1}, asinf, [](Vector x) { return hn::Asin(kFloat, x); });
    case Unary::Acos:
      return map({-1, 1}, acosf, [](Vector x) { return hn::Acos(kFloat, x); });
    case Unary::Atan:
      return map({-kLarge, kLarge}, atanf, [](Vector x) { return hn::Atan(kFloat, x); });
    case Unary::Sinh:
      return map(kPowers, sinhf, [](Vector x) { return hn::Sinh(kFloat, x); });
    case Unary::Cosh:
      return map(kPowers, coshf, [](Vector x) {
        const Vector power = exp(hn::Abs(x));
        return splat(0.5F) * (power + splat(1) / power);
      });
    case Unary::Asinh:
      return map({-kLarge, kLarge}, asinhf, [](Vector x) { return hn::Asinh(kFloat, x); });
    case Unary::Acosh:
      return map({1, kLarge}, acoshf, [](Vector x) { return hn::Acosh(kFloat, x); });
    default:
      return map({-kBelowOne, kBelowOne}, atanhf, [](Vector x) { return hn::Atanh(kFloat, x); });
  }
}

void apply_unary(Unary unary, const float* from, float* to, int64_t length, int64_t rows,
                 int64_t step) {
  const auto map = [&](const auto& function) { map_rows(from, to, length, rows, step, function); };
  const float alpha = unary.alpha;
  const float beta = unary.beta;
  switch (unary.kind) {
    case Unary::Clamp:
      return map([=](Vector x) { return clamp(x, alpha, beta); });
    case Unary::Sigmoid:
      return map([](Vector x) { return sigmoid(x); });
    case Unary::Tanh:
      return map([](Vector x) { return tanh(x); });
    case Unary::Silu:
      return map([](Vector x) { return gated(x, x); });
    case Unary::Gelu:
      return map([](Vector x) { return gelu(x); });
    case Unary::GeluTanh:
      // (1 + tanh u) / 2 is the sigmoid of 2u, and u is sqrt(2 / pi) (x + 0.044715 x^3).
      return map(
          [](Vector x) { return gated(x, x * polynomial(x * x, 1.59576912F, 0.0713548163F)); });
    case Unary::HardSigmoid:
      return map([=](Vector x) { return clamp(polynomial(x, beta, alpha), 0, 1); });
    case Unary::HardSwish:
      return map([](Vector x) { return x * clamp((x + splat(3)) * splat(1.0F / 6), 0, 1); });
    case Unary::LeakyRelu:
      return map([=](Vector x) { return hn::IfThenElse(x < splat(0), x * splat(alpha), x); });
    case Unary::Elu:
      return map([=](Vector x) { return splat(beta) * elu(x, alpha); });
    case Unary::Softplus:
      return map([](Vector x) { return softplus(x); });
    case Unary::Mish:
      return map([](Vector x) { return mish(x); });
    case Unary::Exp:
      return map([](Vector x) { return exp(x); });
    case Unary::Erf:
      return map([](Vector x) { return erf(x); });
    case Unary::Sqrt:
      return map([](Vector x) { return hn::Sqrt(x); });
    case Unary::Neg:
      return map([](Vector x) { return hn::Neg(x); });
    case Unary::Abs:
      return map([](Vector x) { return hn::Abs(x); });
    case Unary::Square:
      return map([](Vector x) { return x * x; });
    case Unary::Cube:
      return map([](Vector x) { return x * x * x; });
    case Unary::Reciprocal:
      return map([](Vector x) { return splat(1) / x; });
    case Unary::Celu:
      return map(
          [=](Vector x) { return hn::IfThenElse(x < splat(0), elu(x / splat(alpha), alpha), x); });
    case Unary::Power:
      for (int64_t row = 0; row < rows; ++row)
        raise_floats(from + row * step, alpha, to + row * step, length);
      return;
    default:
      return apply_elementary(unary.kind, from, to, length, rows, step);
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(apply_unary);

void Unary::apply(const float* x, float* y, int64_t length, int64_t rows, int64_t step) const {
  const bool dense = step == length;
  HWY_DYNAMIC_DISPATCH(apply_unary)(*this, x, y, dense ? length * rows : length, dense ? 1 : rows,
                                    step);
}

}  // namespace onnxkit
#endif
