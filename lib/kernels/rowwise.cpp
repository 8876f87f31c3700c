#include "kernels/rowwise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rowwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// The sum of `term(x)`, in blocks so that a long row loses little precision: no float32 sum has
/// more than 64 terms. Two sums take turns, to halve the wait for each addition.
template <class Term>
HWY_INLINE float sum_of(const float* x, int64_t length, const Term& term) {
  constexpr int64_t kBlock = 128 * kLanes;
  double total = 0;
  for (; length > 0; length -= kBlock, x += kBlock) {
    Vector even = splat(0);
    Vector odd = splat(0);
    for_each_vector(std::min(length, kBlock), [&](int64_t i, int64_t count) {
      const Vector value = term(load(x + i, count));
      even = even + (count < kLanes ? hn::IfThenElseZero(hn::FirstN(kFloat, count), value) : value);
      std::swap(even, odd);
    });
    total += hn::ReduceSum(kFloat, even + odd);
  }
  return static_cast<float>(total);
}

float sum(const float* x, int64_t length) {
  return sum_of(x, length, [](Vector v) { return v; });
}

template <Fold Kind>
HWY_INLINE float extreme(const float* x, int64_t length) {
  const Vector neutral = splat(Kind == Fold::Max ? -kInfinity : kInfinity);
  const auto pick = [](Vector a, Vector b) {
    return Kind == Fold::Max ? hn::Max(a, b) : hn::Min(a, b);
  };
  Vector even = neutral;
  Vector odd = neutral;
  auto has_nan = hn::MaskFalse(kFloat);
  const auto take = [&](Vector a, Vector b) {
    even = pick(even, a);
    odd = pick(odd, b);
    has_nan = hn::Or(has_nan, hn::IsEitherNaN(a, b));
  };
  int64_t i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) take(load(x + i), load(x + i + kLanes));
  for (; i < length; i += kLanes) take(hn::LoadNOr(neutral, kFloat, x + i, length - i), neutral);
  if (!hn::AllFalse(kFloat, has_nan)) return std::numeric_limits<float>::quiet_NaN();
  return Kind == Fold::Max ? hn::ReduceMax(kFloat, pick(even, odd))
                           : hn::ReduceMin(kFloat, pick(even, odd));
}

void fold(Fold kind, const float* x, int64_t rows, int64_t length, float* y) {
  const float divisor = kind == Fold::Mean ? static_cast<float>(length) : 1;
  for (int64_t row = 0; row < rows; ++row, x += length) {
    if (kind == Fold::Max) {
      y[row] = extreme<Fold::Max>(x, length);
    } else if (kind == Fold::Min) {
      y[row] = extreme<Fold::Min>(x, length);
    } else {
      y[row] = sum(x, length) / divisor;
    }
  }
}

/// Lanes past the end hold minus infinity.
HWY_INLINE Vector load_scores(const float* x, int64_t count) {
  return count < kLanes ? hn::LoadNOr(splat(-kInfinity), kFloat, x, count) : load(x);
}

HWY_INLINE Vector largest_of(const float* x, int64_t length) {
  Vector even = splat(-kInfinity);
  Vector odd = even;
  for_each_vector(length, [&](int64_t i, int64_t count) {
    even = hn::Max(even, load_scores(x + i, count));
    std::swap(even, odd);
  });
  return hn::MaxOfLanes(kFloat, hn::Max(even, odd));
}

void log_softmax(const float* x, float* y, int64_t length) {
  const Vector largest = largest_of(x, length);
  // The largest element's 1 stays out of the sum, where it would swallow a small loss.
  const auto is_top = [=](Vector v) { return v - largest == splat(0); };
  const float tops =
      sum_of(x, length, [=](Vector v) { return hn::IfThenElseZero(is_top(v), splat(1)); });
  const float rest = sum_of(x, length, [=](Vector v) {
    return hn::IfThenZeroElse(is_top(v), exp_of_negative(v - largest));
  });
  const Vector offset = splat(std::log1p(tops - 1 + rest));
  for_each_vector(length, [&](int64_t i, int64_t count) {
    store(load(x + i, count) - largest - offset, y + i, count);
  });
}

float exponentiate(const float* x, float* y, int64_t length, float factor) {
  const Vector to_base_2 = splat(factor * std::numbers::log2e_v<float>);
  const Vector largest = largest_of(x, length);
  Vector total = splat(0);
  for_each_vector(length, [&](int64_t i, int64_t count) {
    const Vector power = fast_exp2((load_scores(x + i, count) - largest) * to_base_2);
    total = total + power;
    store(power, y + i, count);
  });
  return hn::ReduceSum(kFloat, total);
}

void scale(float* y, int64_t length, float factor) {
  for_each_vector(length, [&](int64_t i, int64_t count) {
    store(load(y + i, count) * splat(factor), y + i, count);
  });
}

HWY_INLINE void rescale(const RowNorm& norm, Vector mean, Vector inverse, const float* x, float* y,
                        int64_t length) {
  for_each_vector(length, [&](int64_t i, int64_t count) {
    const auto parameter = [&](const float* values) {
      return norm.per_element ? load(values + i, count) : splat(*values);
    };
    const Vector bias = norm.bias != nullptr ? parameter(norm.bias) : splat(0);
    store(hn::MulAdd((load(x + i, count) - mean) * inverse, parameter(norm.scale), bias), y + i,
          count);
  });
}

void normalise(RowNorm norm, const float* x, float* y, int64_t rows, int64_t length) {
  // Each pass waits for the one before it. Short rows take turns, and so fill those waits.
  constexpr int64_t kMostRows = 4;
  constexpr int64_t kFloatsNearby = 1 << 12;
  const int64_t together = kMostRows * length <= kFloatsNearby ? kMostRows : 1;
  const auto size = static_cast<float>(length);
  for (; rows > 0; rows -= together) {
    const int64_t count = std::min(rows, together);
    std::array<float, kMostRows> means{};
    std::array<float, kMostRows> inverses{};
    for (int64_t row = 0; norm.centres && row < count; ++row)
      means[row] = sum_of(x + row * length, length, [](Vector v) { return v; }) / size;
    for (int64_t row = 0; row < count; ++row) {
      const Vector mean = splat(means[row]);
      const float variance =
          sum_of(x + row * length, length, [=](Vector v) { return (v - mean) * (v - mean); }) /
          size;
      inverses[row] = 1 / std::sqrt(variance + norm.epsilon);
    }
    for (int64_t row = 0; row < count; ++row, x += length, y += length)
      rescale(norm, splat(means[row]), splat(inverses[row]), x, y, length);
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(exponentiate);
HWY_EXPORT(log_softmax);
HWY_EXPORT(scale);
HWY_EXPORT(fold);
HWY_EXPORT(normalise);

float exponentiate_row(const float* x, float* y, int64_t length, float factor) {
  return HWY_DYNAMIC_DISPATCH(exponentiate)(x, y, length, factor);
}

void log_softmax_row(const float* x, float* y, int64_t length) {
  HWY_DYNAMIC_DISPATCH(log_softmax)(x, y, length);
}

void scale_row(float* y, int64_t length, float factor) {
  HWY_DYNAMIC_DISPATCH(scale)(y, length, factor);
}

void fold_rows(Fold kind, const float* x, int64_t rows, int64_t length, float* y) {
  HWY_DYNAMIC_DISPATCH(fold)(kind, x, rows, length, y);
}

void normalise_rows(const RowNorm& norm, const float* x, float* y, int64_t rows, int64_t length) {
  HWY_DYNAMIC_DISPATCH(normalise)(norm, x, y, rows, length);
}

}  // namespace onnxkit
#endif
