#include "kernels/quantise.hpp"

#include <mutex>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Stores `steps(position, count)` for each vector of a run.
template <class Steps>
HWY_INLINE void write_run(const CodeWriter writer, Code* y, int64_t length, const Steps& steps) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
    const auto part = [&](int n) { return steps(i + n * kLanes, kLanes); };
    writer.store({part(0), part(1), part(2), part(3)}, y + i, 4 * kLanes);
  }
  for (; i < length; i += kLanes) writer.store(steps(i, length - i), y + i, length - i);
}

void quantise_run(const float* x, Code* y, int64_t length, Quantiser to) {
  // Multiplying by the reciprocal would move ties.
  write_run(CodeWriter(to), y, length,
            [=](int64_t i, int64_t count) { return load(x + i, count) / splat(to.scale); });
}

HWY_INLINE Vector load_values(const Code* x, int64_t count, Quantiser from) {
  return (load_codes(x, count) - splat(static_cast<float>(from.zero))) * splat(from.scale);
}

void dequantise_run(const Code* x, float* y, int64_t length, Quantiser from) {
  for_each_vector(length, [&](int64_t i, int64_t count) {
    store(load_values(x + i, count, from), y + i, count);
  });
}

/// The least and the greatest of the values and zero. A NaN does not count.
std::pair<float, float> range_of(const float* x, int64_t length) {
  Vector low = splat(0);
  Vector high = splat(0);
  for_each_vector(length, [&](int64_t i, int64_t count) {
    const Vector loaded = load(x + i, count);
    const Vector value = hn::IfThenZeroElse(hn::IsNaN(loaded), loaded);
    low = hn::Min(low, value);
    high = hn::Max(high, value);
  });
  return {hn::ReduceMin(kFloat, low), hn::ReduceMax(kFloat, high)};
}

void add_run(CodeSum sum, const Code* a, const Code* b, Code* y, int64_t length) {
  const Vector left = splat(sum.left.scale / sum.result.scale);
  const Vector right = splat(sum.right.scale / sum.result.scale);
  const Vector offset = left * splat(static_cast<float>(-sum.left.zero)) +
                        right * splat(static_cast<float>(-sum.right.zero));
  write_run(CodeWriter(sum.result, sum.activation), y, length, [=](int64_t i, int64_t count) {
    return hn::MulAdd(load_codes(a + i, count), left,
                      hn::MulAdd(load_codes(b + i, count), right, offset));
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(quantise_run);
HWY_EXPORT(dequantise_run);
HWY_EXPORT(range_of);
HWY_EXPORT(add_run);

void quantise(const float* x, Code* y, int64_t count, Quantiser to, ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(quantise_run)(x + first, y + first, last - first, to);
  });
}

void dequantise(const Code* x, float* y, int64_t count, Quantiser from, ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(dequantise_run)(x + first, y + first, last - first, from);
  });
}

Quantiser fitting_quantiser(const float* x, int64_t count, ThreadPool& pool) {
  float low = 0;
  float high = 0;
  std::mutex mutex;
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    const auto [least, greatest] = HWY_DYNAMIC_DISPATCH(range_of)(x + first, last - first);
    const std::scoped_lock lock(mutex);
    low = std::min(low, least);
    high = std::max(high, greatest);
  });
  const float scale = high == low ? 1 : (high - low) / 255;
  const float zero = std::rint(-low / scale);
  return {.scale = scale,
          .zero = std::isnan(zero) ? 0 : static_cast<std::int32_t>(std::clamp(zero, 0.0F, 255.0F))};
}

void add_codes(const CodeSum& sum, const Code* a, const Code* b, Code* y, int64_t count,
               ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(add_run)(sum, a + first, b + first, y + first, last - first);
  });
}

CodeTable tabulate(const Unary& function, Quantiser from, Quantiser to) {
  CodeTable table;
  std::iota(table.begin(), table.end(), 0);
  std::array<float, table.size()> values;
  dequantise(table.data(), values.data(), std::ssize(table), from, ThreadPool::serial());
  function.apply(values.data(), values.data(), std::ssize(table));
  quantise(values.data(), table.data(), std::ssize(table), to, ThreadPool::serial());
  return table;
}

void look_up(const CodeTable& table, const Code* x, Code* y, int64_t count, ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    std::transform(x + first, x + last, y + first, [&](Code code) { return table[code]; });
  });
}

}  // namespace onnxkit
#endif
