// A window's taps as runs along an axis, which leave the padding out and suit vectors.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/window.hpp"

namespace onnxkit {

/// `count` windows in a row, from `position` on. The first has a tap at `source`, and each next one
/// a stride further.
struct WindowRun {
  int64_t position, source, count;
};

/// The windows whose `tap` lies in the input. There may be none.
inline WindowRun run_of(const WindowAxis& axis, int64_t tap) {
  const int64_t start = axis.source(0, tap);
  const int64_t first = start < 0 ? ceil_div(-start, axis.stride) : 0;
  const int64_t last = start < axis.input ? ceil_div(axis.input - start, axis.stride) : 0;
  return {first, axis.source(first, tap),
          std::max<int64_t>(std::min(last, axis.output) - first, 0)};
}

/// The same along the last axis of a whole window. All three count through every axis.
inline std::vector<WindowRun> runs_of(const Window& window, int64_t tap) {
  std::vector<WindowRun> runs = {{0, 0, 1}};
  int64_t later_taps = window.taps();
  for (const WindowAxis& axis : window.axes) {
    later_taps /= axis.kernel;
    const WindowRun along = run_of(axis, tap / later_taps % axis.kernel);
    const int64_t outer_stride = &axis == window.axes.data() ? 0 : (&axis - 1)->stride;
    for (const WindowRun& outer : std::exchange(runs, {})) {
      for (int64_t i = 0; along.count > 0 && i < outer.count; ++i) {
        runs.push_back({(outer.position + i) * axis.output + along.position,
                        (outer.source + i * outer_stride) * axis.input + along.source,
                        along.count});
      }
    }
  }
  return runs;
}

}  // namespace onnxkit
