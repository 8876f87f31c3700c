#include "ops/pool_bands.hpp"

namespace onnxkit {
namespace {

/// Each tap goes over a band once more, so a band should stay in the nearest cache.
constexpr int64_t kElementsPerBand = 4096;

}  // namespace

int64_t inputs_after(const Window& window, size_t axis) {
  int64_t inputs = 1;
  for (size_t later = axis + 1; later < window.axes.size(); ++later)
    inputs *= window.axes[later].input;
  return inputs;
}

void for_each_band(const Call& call, const Window& window,
                   FunctionRef<void(const PoolBand&)> visit) {
  const WindowAxis& axis = window.axes.front();
  const int64_t row_inputs = inputs_after(window, 0);
  const int64_t row_outputs = window.output_size() / axis.output;
  // No fewer rows than a window spans, or most of a band's input would be its neighbours' too.
  const int64_t height =
      std::clamp(kElementsPerBand / std::max<int64_t>(row_inputs, 1),
                 std::min(ceil_div(axis.extent(), axis.stride), axis.output), axis.output);
  const int64_t bands = ceil_div(axis.output, height);
  const auto visit_each = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t plane = i / bands;
      const int64_t row = i % bands * height;
      WindowAxis rows = axis;
      rows.output = std::min(height, axis.output - row);
      const int64_t start = axis.source(row, 0);
      const int64_t top = std::clamp<int64_t>(start, 0, axis.input);
      rows.input = std::clamp(start + axis.extent(rows.output), top, axis.input) - top;
      rows.pad_begin = top - start;
      visit({.rows = rows,
             .input_start = (plane * axis.input + top) * row_inputs,
             .inputs = rows.input * row_inputs,
             .output_start = (plane * axis.output + row) * row_outputs,
             .outputs = rows.output * row_outputs,
             .position = row * row_outputs});
    }
  };
  call.context.engine.pool().split(call.out().size() / window.output_size() * bands,
                                   axis.input * row_inputs / bands, visit_each);
}

}  // namespace onnxkit
