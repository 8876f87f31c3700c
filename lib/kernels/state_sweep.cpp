#include "kernels/state_sweep.hpp"

#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/state_sweep.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Each gate has a panel for the units from `unit` on. Counting through the vectors of these
/// panels, this does `Gates` of them from `first` on: enough sums to hide the wait for each.
template <int64_t Gates>
HWY_INLINE void sum_vectors(const StateSweep& s, int64_t unit, int64_t first) {
  const int64_t size = s.weights.depth;
  std::array<int64_t, Gates> columns;
  std::array<const float*, Gates> weights;
  std::array<Vector, Gates> now;
  std::array<Vector, Gates> next;
#pragma GCC unroll 4
  for (int64_t v = 0; v < Gates; ++v) {
    const int64_t lane = (first + v) * kLanes % kPanelWidth;
    const int64_t column = (first + v) * kLanes / kPanelWidth * size + unit;
    columns[v] = column + lane;
    weights[v] = static_cast<const float*>(s.weights.data) + column * size + lane;
    now[v] = s.step > 0 ? load(s.ahead + columns[v]) : splat(0);
    next[v] = splat(0);
  }
  const auto add_rows = [&](int64_t from, int64_t to, bool are_finished) HWY_ATTR {
    for (int64_t row = from; row < to; ++row) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < Gates; ++v) {
        const Vector weight = load(weights[v] + row * kPanelWidth);
        now[v] = hn::MulAdd(weight, splat(s.before[row]), now[v]);
        if (are_finished) next[v] = hn::MulAdd(weight, splat(s.after[row]), next[v]);
      }
    }
  };
  const bool is_upwards = s.step % 2 == 1;
  if (!is_upwards) add_rows(0, unit, true);
  add_rows(unit, s.step > 0 ? unit + kPanelWidth : size, false);
  if (is_upwards) add_rows(unit + kPanelWidth, size, true);
#pragma GCC unroll 4
  for (int64_t v = 0; v < Gates; ++v) {
    store(now[v] + load(s.added + columns[v]), s.sums + columns[v]);
    store(next[v], s.ahead + columns[v]);
  }
}

template <int64_t Gates>
HWY_FLATTEN void sweep_gates(const StateSweep& s, FunctionRef<void(int64_t)> finish) {
  const int64_t size = s.weights.depth;
  for (int64_t done = 0; done < size; done += kPanelWidth) {
    const int64_t unit = s.step % 2 == 1 ? size - kPanelWidth - done : done;
    for (int64_t first = 0; first < Gates * kPanelWidth / kLanes; first += Gates)
      sum_vectors<Gates>(s, unit, first);
    finish(unit);
  }
}

void sweep_state(const StateSweep& s, FunctionRef<void(int64_t)> finish) {
  const FlushDenormals flush;
  (s.weights.columns == 4 * s.weights.depth ? sweep_gates<4> : sweep_gates<3>)(s, finish);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(sweep_state);

bool suits_sweep(const PanelView& weights) {
  const int64_t size = weights.depth;
  return weights.encoding == Encoding::Float32 && size > kPanelWidth && size % kPanelWidth == 0 &&
         (weights.columns == 3 * size || weights.columns == 4 * size);
}

void sweep(const StateSweep& state, FunctionRef<void(int64_t)> finish) {
  HWY_DYNAMIC_DISPATCH(sweep_state)(state, finish);
}

}  // namespace onnxkit
#endif
