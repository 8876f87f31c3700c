#include "kernels/code_windows.hpp"

#include <algorithm>

#include "kernels/scratch.hpp"

namespace onnxkit {

void for_each_window(const CodeImages& images, Code padding, int64_t first, int64_t last,
                     FunctionRef<void(const CodeWindows&)> visit) {
  thread_local Scratch for_padding;
  thread_local Scratch for_rows;
  thread_local Scratch for_taps;
  thread_local Scratch for_steps;
  const WindowAxis columns = images.columns;
  const int64_t channels = images.channels;
  const std::span<Code> outside = for_padding.array_of<Code>(channels);
  std::ranges::fill(outside, padding);
  const std::span<const Code*> rows = for_rows.array_of<const Code*>(images.window_rows());
  const std::span<const Code*> taps =
      for_taps.array_of<const Code*>(std::ssize(rows) * columns.kernel);
  const std::span<int64_t> steps = for_steps.array_of<int64_t>(std::ssize(taps));
  // The windows before this column end inside the row.
  const int64_t inner_end =
      std::min(floor_div(columns.input + columns.pad_begin - columns.extent(), columns.stride) + 1,
               columns.output);
  for (int64_t pixel = first; pixel < last;) {
    const int64_t line = pixel / columns.output;
    for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = images.source_row(line, i);
    for (int64_t column = pixel % columns.output; column < columns.output && pixel < last;) {
      int64_t tap = 0;
      for (const Code* row : rows) {
        for (int64_t j = 0; j < columns.kernel; ++j, ++tap) {
          const int64_t across = columns.source(column, j);
          const bool is_inside = row != nullptr && columns.covers(across);
          taps[tap] = is_inside ? row + across * channels : outside.data();
          steps[tap] = is_inside ? columns.stride * channels : 0;
        }
      }
      const int64_t alike = columns.source(column, 0) >= 0 ? inner_end - column : 1;
      const int64_t count = std::clamp<int64_t>(alike, 1, last - pixel);
      visit({.pixel = pixel, .count = count, .taps = taps, .steps = steps});
      pixel += count;
      column += count;
    }
  }
}

}  // namespace onnxkit
