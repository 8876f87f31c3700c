// Sums and maxima over the windows of planes, band by band and one axis after another.
#pragma once

#include <array>
#include <ranges>

#include "kernels/pool_runs.hpp"
#include "kernels/scratch.hpp"
#include "kernels/window_runs.hpp"
#include "ops/folding.hpp"
#include "ops/window.hpp"

namespace onnxkit {

/// Neighbouring windows along a plane's first axis, as if they were a plane of their own.
struct PoolBand {
  WindowAxis rows;
  /// Its parts of the whole input and output.
  int64_t input_start, inputs, output_start, outputs;
  /// Where its output starts within the plane.
  int64_t position;
};

/// How many elements of the input lie at each position along `axis`.
int64_t inputs_after(const Window& window, size_t axis);

/// Shares the bands of all the call's planes among the threads.
void for_each_band(const Call& call, const Window& window,
                   FunctionRef<void(const PoolBand&)> visit);

/// A window may be far larger than its input. The other taps meet only padding.
inline auto taps_in_reach(const WindowAxis& axis) {
  const int64_t first = std::max<int64_t>(-axis.source(axis.output - 1, 0) / axis.dilation, 0);
  const int64_t last = std::min((axis.pad_begin + axis.input) / axis.dilation + 1, axis.kernel);
  return std::views::iota(std::min(first, last), last);
}

template <class In, class T, class Combine>
void combine_runs(const PoolRuns runs, const In* x, T* y, Combine combine) {
  if constexpr (std::is_same_v<T, float>) {
    if (runs.stride <= 2) return (std::is_same_v<Combine, Larger> ? raise_to : add_to)(runs, x, y);
  }
  vectorised([=] {
    for (int64_t row = 0; row < runs.rows; ++row) {
      const In* from = x + row * runs.x_step;
      T* to = y + row * runs.y_step;
      // Only a stride that the compiler knows gets vectors.
      if (runs.stride == 1) {
        for (int64_t i = 0; i < runs.count; ++i) to[i] = combine(to[i], from[i]);
      } else if (runs.stride == 2) {
        for (int64_t i = 0; i < runs.count; ++i) to[i] = combine(to[i], from[i * 2]);
      } else {
        for (int64_t i = 0; i < runs.count; ++i) to[i] = combine(to[i], from[i * runs.stride]);
      }
    }
  });
}

/// Pools one axis. `outer` blocks of it follow each other, with `inner` elements at each position.
template <class In, class T, class Combine>
void pool_axis(const WindowAxis& axis, int64_t outer, int64_t inner, const In* x, T* y, T neutral,
               Combine combine) {
  const int64_t x_step = axis.input * inner;
  const int64_t y_step = axis.output * inner;
  std::fill_n(y, outer * y_step, neutral);
  for (const int64_t tap : taps_in_reach(axis)) {
    const WindowRun run = run_of(axis, tap);
    if (run.count == 0) continue;
    const In* from = x + run.source * inner;
    T* to = y + run.position * inner;
    if (axis.stride == 1 || inner == 1) {
      combine_runs({.rows = outer,
                    .x_step = x_step,
                    .y_step = y_step,
                    .count = run.count * inner,
                    .stride = axis.stride},
                   from, to, combine);
      continue;
    }
    const PoolRuns lines{.rows = run.count,
                         .x_step = axis.stride * inner,
                         .y_step = inner,
                         .count = inner,
                         .stride = 1};
    for (int64_t block = 0; block < outer; ++block)
      combine_runs(lines, from + block * x_step, to + block * y_step, combine);
  }
}

/// Sums and maxima can be taken along one axis after another, which spares most of the work. The
/// result is in the thread's working memory.
template <class In, class T, class Combine>
const T* pool_band(const Window& window, const PoolBand& band, const In* x, T neutral,
                   Combine combine) {
  thread_local std::array<Scratch, 2> between;
  const T* pooled = nullptr;
  int64_t outer = 1;
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis& axis = i == 0 ? band.rows : window.axes[i];
    const int64_t inner = inputs_after(window, i);
    T* y = between[i % 2].array_of<T>(checked_multiply(outer * axis.output, inner)).data();
    if (i == 0) {
      pool_axis(axis, outer, inner, x, y, neutral, combine);
    } else {
      pool_axis(axis, outer, inner, pooled, y, neutral, combine);
    }
    outer *= axis.output;
    pooled = y;
  }
  return pooled;
}

}  // namespace onnxkit
