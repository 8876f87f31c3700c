#include "kernels/tapwise_convolution.hpp"

#include "kernels/window_runs.hpp"

namespace onnxkit {
namespace {

/// A tap's filters serve this many lines of the output while they are in the cache.
constexpr int64_t kLinesAtOnce = 4;

/// The lines are counted through the whole batch.
void start_lines(const ImageLayer& layer, int64_t first, int64_t last) {
  const int64_t channels = layer.output_channels;
  const int64_t width = layer.window.axes[1].output;
  const int64_t at = first * width * channels;
  // A product of no depth gives the bias and the residual.
  multiply({.rows = (last - first) * width,
            .a = layer.x,
            .b = {.data = layer.x, .columns = channels},
            .c = layer.y + at,
            .c_step = channels,
            .bias = layer.bias,
            .residual = layer.residual != nullptr ? layer.residual + at : nullptr});
}

void add_tap(const ImageLayer& layer, const PanelView& filters, int64_t tap, int64_t line) {
  const WindowAxis& down = layer.window.axes[0];
  const WindowAxis& across = layer.window.axes[1];
  const int64_t row = down.source(line % down.output, tap / across.kernel);
  const WindowRun run = run_of(across, tap % across.kernel);
  if (!down.covers(row) || run.count == 0) return;
  const int64_t pixel = (line / down.output * down.input + row) * across.input + run.source;
  float* y = layer.y + (line * across.output + run.position) * layer.output_channels;
  multiply({.rows = run.count,
            .a = layer.x + pixel * layer.input_channels,
            .a_step = across.stride * layer.input_channels,
            .b = filters,
            .c = y,
            .c_step = layer.output_channels,
            .residual = y});
}

}  // namespace

double share_inside(const Window& window) {
  double share = 1;
  for (const WindowAxis& axis : window.axes) {
    int64_t inside = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) inside += run_of(axis, tap).count;
    share *= static_cast<double>(inside) / static_cast<double>(axis.kernel * axis.output);
  }
  return share;
}

void convolve_by_taps(const ImageLayer& layer, std::span<const Panels> taps, ThreadPool& pool) {
  const int64_t lines = layer.batch * layer.window.axes[0].output;
  const int64_t line_size = layer.window.axes[1].output * layer.output_channels;
  pool.run(ceil_div(lines, kLinesAtOnce), [&](int64_t task) {
    const int64_t first = task * kLinesAtOnce;
    const int64_t last = std::min(first + kLinesAtOnce, lines);
    start_lines(layer, first, last);
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      for (int64_t line = first; line < last; ++line) add_tap(layer, taps[tap], tap, line);
    }
    float* y = layer.y + first * line_size;
    if (layer.activation != Unary{}) layer.activation.apply(y, y, (last - first) * line_size);
  });
}

}  // namespace onnxkit
