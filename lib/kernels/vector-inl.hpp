// Vectors of floats and their mathematics. Highway includes this once per instruction set.
#if defined(ONNXKIT_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_VECTOR_INL
#undef ONNXKIT_VECTOR_INL
#else
#define ONNXKIT_VECTOR_INL
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/integer.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// No vector is wider than a panel.
using Lanes = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Lanes>;
inline constexpr Lanes kFloat;
inline constexpr hn::RebindToSigned<Lanes> kInteger;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloat);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector splat(float x) { return hn::Set(kFloat, x); }
HWY_INLINE Vector load(const float* x) { return hn::LoadU(kFloat, x); }
HWY_INLINE void store(Vector v, float* y) { hn::StoreU(v, kFloat, y); }

/// These touch at most `count` floats; lanes beyond them load as zero.
HWY_INLINE Vector load(const float* x, int64_t count) {
  return count >= kLanes ? load(x) : hn::LoadN(kFloat, x, count);
}
HWY_INLINE void store(Vector v, float* y, int64_t count) {
  if (count >= kLanes) return store(v, y);
  hn::StoreN(v, kFloat, y, count);
}

/// Calls `step(position, count)` for each vector of a row. All counts but the last are a constant.
template <class Step>
HWY_INLINE void for_each_vector(int64_t length, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) step(i, kLanes);
  if (i < length) step(i, length - i);
}

// A NaN in `x` passes, and one in the bound is ignored. That is what x86's instructions do, which
// give their second operand when either is NaN. Elsewhere Highway's Max gives the other number.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(low > x, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(high < x, high, x); }
#endif
HWY_INLINE Vector clamp(Vector x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}
/// NaN if either is.
HWY_INLINE Vector larger(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, at_least(b, a));
}
HWY_INLINE Vector smaller(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, at_most(b, a));
}

/// The coefficients come lowest first. Those below are minimax fits, with their largest errors.
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

/// 2^x on [-0.5, 0.5], to 1e-7.
HWY_INLINE Vector exp2_near_zero(Vector x) {
  return polynomial(x, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151266F,
                    0.00132647269F);
}

#if HWY_TARGET == HWY_AVX3
/// One instruction, which Highway lacks, splits off the fraction, and another scales by the rest.
HWY_INLINE Vector fast_exp2(Vector x) {
  const Vector fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  const Vector power =  // to 9e-8
      polynomial(fraction, 1.0F, 0.693151312F, 0.24016445F, 0.0557999133F, 0.00901703002F,
                 0.00186713021F);
  return hn::MulByFloorPow2(power, x);
}
HWY_INLINE Vector exp2_of_any(Vector x) { return fast_exp2(x); }
#else
/// 2^x for x <= 128. Results too small for a normal float are 0.
HWY_INLINE Vector fast_exp2(Vector x) {
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it with its bias in the low bits.
  const Vector magic = splat(0x1.8p23F + 127);
  x = at_least(x, splat(-127));
  const Vector shifted = x + magic;
  const Vector power = hn::BitCast(kFloat, hn::ShiftLeft<23>(hn::BitCast(kInteger, shifted)));
  return exp2_near_zero(x - (shifted - magic)) * power;
}
HWY_INLINE Vector exp2_of_any(Vector x) { return fast_exp2(at_most(x, splat(128))); }
#endif

/// Quicker than `exp`, and as good where a result counts beside 1, as in a softmax.
HWY_INLINE Vector exp_of_negative(Vector x) {
  return fast_exp2(x * splat(std::numbers::log2e_v<float>));
}

HWY_INLINE Vector exp(Vector x) {
  // Beyond these the result is 0 or infinite in any case.
  x = clamp(x, -110, 90);
  const Vector log2e = splat(std::numbers::log2e_v<float>);
  const Vector whole = hn::Round(x * log2e);
  // ln 2 in two parts, the first so short that its product is exact.
  const Vector rest =
      hn::MulAdd(whole, splat(2.12194440e-4F), hn::MulAdd(whole, splat(-0.693359375F), x));
  return hn::MulByFloorPow2(exp2_near_zero(rest * log2e), whole);
}

/// factor * sigmoid(x)
HWY_INLINE Vector gated(Vector factor, Vector x) {
  return factor / (splat(1) + exp2_of_any(x * splat(-std::numbers::log2e_v<float>)));
}

HWY_INLINE Vector sigmoid(Vector x) { return gated(splat(1), x); }

/// Below 0.5 the quotient would cancel, and a polynomial takes over.
HWY_INLINE Vector tanh(Vector x) {
  const Vector square = x * x;
  const Vector near_zero =  // to 2e-8
      x * polynomial(square, 1.0F, -0.333331484F, 0.133259873F, -0.0530529514F, 0.0172569929F);
  const Vector small = exp_of_negative(splat(-2) * hn::Abs(x));
  return hn::IfThenElse(square < splat(0.25F), near_zero,
                        hn::CopySign((splat(1) - small) / (splat(1) + small), x));
}

/// The normal distribution's mass beyond x >= 0, to 1e-7, from a fit to its logarithm.
HWY_INLINE Vector normal_tail(Vector x) {
  return fast_exp2(polynomial(x, -1.0F, -1.15111137F, -0.459140323F, -0.0527343105F, 0.00743800174F,
                              -4.35755633e-4F, -6.15833451e-5F, 1.36700945e-5F, -7.71335381e-7F));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = normal_tail(hn::Abs(x));
  return x * hn::IfNegativeThenElse(x, tail, splat(1) - tail);
}

/// Below 0.8 the difference from 1 would cancel, and a polynomial takes over.
HWY_INLINE Vector erf(Vector x) {
  const Vector square = x * x;
  const Vector near_zero =  // to 4e-9
      x * polynomial(square, 1.12837916F, -0.376126038F, 0.112831428F, -0.0268221086F,
                     0.00508743997F, -6.54959739e-4F);
  const Vector tail = normal_tail(hn::Abs(x) * splat(std::numbers::sqrt2_v<float>));
  return hn::IfThenElse(square < splat(0.64F), near_zero, hn::CopySign(splat(1) - tail - tail, x));
}

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
