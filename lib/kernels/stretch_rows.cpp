// Each tap is one shuffle of the inputs under a vector of results:
//
//     inputs      a b c d
//     first tap   a a b b   times its weights
//     second tap  b b c c   times its weights
#include "kernels/stretch_rows.hpp"

#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/stretch_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// As many as cubic interpolation has.
constexpr int64_t kMostTaps = 4;

/// What gives one vector of a row's results.
struct Stretch {
  struct Tap {
    std::array<std::int32_t, kLanes> lanes;
    /// Zero where a result has fewer taps.
    std::array<float, kLanes> weights;
  };

  int64_t source = 0, tap_count = 0;
  std::array<Tap, kMostTaps> taps{};

  bool describe(const Resampling& resampling, int64_t first) {
    const std::span starts = std::span(resampling.starts)
                                 .subspan(first, std::min(kLanes, resampling.size() - first) + 1);
    if (std::ranges::adjacent_find(starts) != starts.end()) return false;
    const std::span all = std::span(resampling.taps).first(starts.back()).subspan(starts.front());
    source = std::ranges::min(all, {}, &Resampling::Tap::source).source;
    for (int64_t lane = 0; lane + 1 < std::ssize(starts); ++lane) {
      const int64_t count = starts[lane + 1] - starts[lane];
      tap_count = std::max(tap_count, count);
      for (int64_t i = 0; i < count; ++i) {
        const Resampling::Tap& tap = resampling.taps[starts[lane] + i];
        const auto weight = static_cast<float>(tap.weight);
        if (i == kMostTaps || tap.source - source >= kLanes || weight == 0) return false;
        taps[i].lanes[lane] = static_cast<std::int32_t>(tap.source - source);
        taps[i].weights[lane] = weight;
      }
    }
    return true;
  }

  HWY_INLINE Vector of(const float* row, int64_t length) const {
    const Vector inputs = load(row + source, length - source);
    Vector sum = splat(0);
    for (int64_t i = 0; i < tap_count; ++i) {
      const Vector weights = load(taps[i].weights.data());
      const Vector picked =
          hn::TableLookupLanes(inputs, hn::SetTableIndices(kFloat, taps[i].lanes.data()));
      // An infinity that is no tap must not turn the sum into NaN.
      sum = sum + hn::IfThenElseZero(weights != splat(0), weights * picked);
    }
    return sum;
  }
};

bool stretch(const Resampling& resampling, AxisSplit split, const float* x, float* y,
             ThreadPool& pool) {
  thread_local Scratch scratch;
  const int64_t size = resampling.size();
  const std::span<Stretch> stretches = scratch.array_of<Stretch>(ceil_div(size, kLanes));
  for (int64_t i = 0; i < std::ssize(stretches); ++i) {
    stretches[i] = {};
    if (!stretches[i].describe(resampling, i * kLanes)) return false;
  }
  pool.split(split.outer, size, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      for_each_vector(size, [&](int64_t i, int64_t count) {
        store(stretches[i / kLanes].of(x + row * split.size, split.size), y + row * size + i,
              count);
      });
    }
  });
  return true;
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(stretch);

bool stretch_rows(const Resampling& resampling, AxisSplit split, const float* x, float* y,
                  ThreadPool& pool) {
  // Describing the shuffles takes about as long as a few rows without them.
  constexpr int64_t kFewestRows = 8;
  return split.outer >= kFewestRows && HWY_DYNAMIC_DISPATCH(stretch)(resampling, split, x, y, pool);
}

}  // namespace onnxkit
#endif
