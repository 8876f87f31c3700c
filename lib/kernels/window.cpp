#include "kernels/window.hpp"

#include <algorithm>

#include "core/memory.hpp"

namespace onnxkit {
namespace {

int64_t product_of(const std::vector<WindowAxis>& axes, int64_t WindowAxis::* size) {
  int64_t product = 1;
  for (const WindowAxis& axis : axes) product = checked_multiply(product, axis.*size);
  return product;
}

}  // namespace

int64_t Window::input_size() const { return product_of(axes, &WindowAxis::input); }
int64_t Window::output_size() const { return product_of(axes, &WindowAxis::output); }
int64_t Window::taps() const { return product_of(axes, &WindowAxis::kernel); }

bool Window::always_meets_input() const {
  for (const WindowAxis& axis : axes) {
    if (axis.output > 0 && axis.source(axis.output - 1, 0) >= axis.input) return false;
    // That leaves the windows that start before the input.
    for (int64_t position = 0; position < axis.output && axis.source(position, 0) < 0; ++position) {
      const int64_t tap = ceil_div(-axis.source(position, 0), axis.dilation);
      if (tap >= axis.kernel || !axis.covers(axis.source(position, tap))) return false;
    }
  }
  return true;
}

void Window::locate(int64_t first, int64_t count, int64_t* sources) const {
  const WindowAxis& last = axes.back();
  const int64_t tap_count = taps();
  for (int64_t tap = 0; tap < tap_count; ++tap) {
    // The outer axes are worked out once for each row of the last one.
    for (int64_t position = first; position < first + count;) {
      int64_t row = position / last.output;
      int64_t outer_tap = tap / last.kernel;
      int64_t base = 0;
      int64_t stride = last.input;
      bool inside = true;
      for (auto axis = axes.rbegin() + 1; axis != axes.rend(); ++axis) {
        const int64_t index = axis->source(row % axis->output, outer_tap % axis->kernel);
        inside = inside && axis->covers(index);
        base += inside ? index * stride : 0;
        stride *= axis->input;
        row /= axis->output;
        outer_tap /= axis->kernel;
      }
      const int64_t column = position % last.output;
      const int64_t length = std::min(last.output - column, first + count - position);
      int64_t index = last.source(column, tap % last.kernel);
      for (int64_t i = 0; i < length; ++i, index += last.stride) {
        *sources++ = inside && last.covers(index) ? base + index : kOutside;
      }
      position += length;
    }
  }
}

void Window::for_each_block(int64_t most,
                            FunctionRef<void(int64_t, int64_t, const int64_t*)> visit) const {
  const int64_t total = output_size();
  most = std::max<int64_t>(std::min(most, total), 1);
  const auto memory = allocate(checked_multiply(taps(), most * sizeof(int64_t)));
  auto* sources = static_cast<int64_t*>(memory.get());
  for (int64_t first = 0; first < total; first += most) {
    const int64_t count = std::min(most, total - first);
    locate(first, count, sources);
    visit(first, count, sources);
  }
}

}  // namespace onnxkit
