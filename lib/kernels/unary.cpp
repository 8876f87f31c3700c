#include "kernels/unary.hpp"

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

/// Highway's sine and cosine lose precision as the angle grows, and so take only small ones.
template <Unary::Kind Kind>
HWY_INLINE Vector wave(Vector x) {
  if (hn::AllTrue(kFloat, hn::Abs(x) < splat(1000)))
    return Kind == Unary::Sin ? hn::Sin(kFloat, x) : hn::Cos(kFloat, x);
  std::array<float, kLanes> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = Kind == Unary::Sin ? std::sin(lane) : std::cos(lane);
  return load(lanes.data());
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
    case Unary::Sin:
      return map([](Vector x) { return wave<Unary::Sin>(x); });
    case Unary::Cos:
      return map([](Vector x) { return wave<Unary::Cos>(x); });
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
