#include "kernels/pool_runs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool_runs.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Reads nothing past the last of them.
HWY_INLINE Vector every_other(const float* x, int64_t count) {
  const int64_t span = 2 * count - 1;
  return hn::ConcatEven(kFloat, span > kLanes ? load(x + kLanes, span - kLanes) : splat(0),
                        load(x, span));
}

template <class Combine>
HWY_INLINE void combine_runs(const PoolRuns runs, const float* x, float* y,
                             const Combine& combine) {
  const auto step = [&](int64_t row, int64_t i, int64_t count) {
    const float* from = x + row * runs.x_step;
    float* to = y + row * runs.y_step + i;
    const Vector taps = runs.stride == 1 ? load(from + i, count) : every_other(from + 2 * i, count);
    store(combine(taps, load(to, count)), to, count);
  };
  const int64_t whole = runs.count / kLanes * kLanes;
  for (int64_t row = 0; row < runs.rows; ++row) {
    for (int64_t i = 0; i < whole; i += kLanes) step(row, i, kLanes);
  }
  // Apart from the rest, since the next row's first load would wait for a partial store.
  for (int64_t row = 0; whole < runs.count && row < runs.rows; ++row)
    step(row, whole, runs.count - whole);
}

HWY_FLATTEN void raise_runs(const PoolRuns& runs, const float* x, float* y) {
  combine_runs(runs, x, y, [](Vector a, Vector b) { return larger(a, b); });
}

HWY_FLATTEN void add_runs(const PoolRuns& runs, const float* x, float* y) {
  combine_runs(runs, x, y, [](Vector a, Vector b) { return a + b; });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(raise_runs);
HWY_EXPORT(add_runs);

void raise_to(const PoolRuns& runs, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(raise_runs)(runs, x, y);
}

void add_to(const PoolRuns& runs, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(add_runs)(runs, x, y);
}

}  // namespace onnxkit
#endif
