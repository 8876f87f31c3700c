// A strip of neighbouring outputs keeps its sums in registers. Each input is loaded once, and
// serves every window that holds it:
//
//     input     x0 x1 x2 x3 x4 ...
//     sum 0     w0 w1 w2
//     sum 1        w0 w1 w2
//     sum 2           w0 w1 w2
//
// A dilated row is several such rows, dealt into one another. Where there are registers for it, a
// strip is two rows high, since the second-level cache is slower than the arithmetic.
#include "kernels/depthwise.hpp"

#include "kernels/hidden.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Their sums, seven weights and an input fit 16 registers, and the usual widths are multiples.
constexpr int64_t kPixels = 7;

constexpr int64_t kMostRows = kLanes == 16 ? 2 : 1;

/// A row of the input, and the weights with which each row of the strip takes it, or null.
struct Source {
  const float* x;
  std::array<const float*, kMostRows> weights;
};

/// Steps and offsets are in floats.
struct Strip {
  /// Padding is left out.
  std::array<Source, kMostRows * kMostSlidingTaps> sources;
  int64_t source_count;
  const float* bias;
  int64_t channels, tap_step;
  /// Where the strip's first column lies in a row, and the step to the next.
  int64_t offset, step;
  /// A bit for each column that is no padding.
  std::uint64_t present;
  float* y;
  int64_t y_step;
  /// From one of its rows of `y` to the next, or 0 if it has only one.
  int64_t row_step;
  int64_t pixels;
  Unary bounds;
};

using Sums = std::array<Vector, kPixels>;

/// Adds a source to the sums of `Rows` rows, from `First` on.
template <int64_t Width, int64_t Stride, int64_t First, int64_t Rows>
HWY_INLINE void add_source(const Strip& s, const Source& source, int64_t channel, int64_t count,
                           std::array<Sums, kMostRows>& sums) {
  std::array<std::array<Vector, Width>, Rows> weights;
#pragma GCC unroll 2
  for (int64_t row = 0; row < Rows; ++row) {
    const float* taps = source.weights[First + row] + channel;
#pragma GCC unroll 7
    for (int64_t tap = 0; tap < Width; ++tap, taps = hidden(taps + s.tap_step))
      weights[row][tap] = load(taps, count);
  }
  const std::uint64_t present = hidden(s.present);
  const float* x = source.x;
  int64_t at = s.offset + channel;
#pragma GCC unroll 19
  for (int64_t column = 0; column < (kPixels - 1) * Stride + Width;
       ++column, at = hidden(at + s.step)) {
    if ((present >> column & 1) == 0) [[unlikely]]
      continue;
    const Vector value = load(x + at, count);
#pragma GCC unroll 14
    for (int64_t i = 0; i < Rows * kPixels; ++i) {
      Vector& sum = sums[First + i / kPixels][i % kPixels];
      const int64_t tap = column - i % kPixels * Stride;
      if (tap >= 0 && tap < Width) sum = hn::MulAdd(value, weights[i / kPixels][tap], sum);
    }
  }
}

template <int64_t Width, int64_t Stride>
HWY_INLINE void slide_vector(const Strip& s, int64_t channel, int64_t count) {
  constexpr int64_t kLast = kMostRows - 1;
  std::array<Sums, kMostRows> sums;
  const Vector bias = s.bias != nullptr ? load(s.bias + channel, count) : splat(0);
#pragma GCC unroll 14
  for (int64_t i = 0; i < kMostRows * kPixels; ++i) sums[i / kPixels][i % kPixels] = bias;
  for (const Source& source : std::span(s.sources).first(s.source_count)) {
    if (kMostRows == 1 || source.weights[kLast] == nullptr) {
      add_source<Width, Stride, 0, 1>(s, source, channel, count, sums);
    } else if (source.weights[0] == nullptr) {
      add_source<Width, Stride, kLast, 1>(s, source, channel, count, sums);
    } else {
      add_source<Width, Stride, 0, kMostRows>(s, source, channel, count, sums);
    }
  }
  const Unary bounds = s.bounds;
  const int64_t step = s.y_step;
  const int64_t pixels = s.pixels;
#pragma GCC unroll 2
  for (int64_t row = 0; row < kMostRows; ++row) {
    if (row > 0 && s.row_step == 0) break;
    float* y = s.y + row * s.row_step + channel;
#pragma GCC unroll 7
    for (int64_t pixel = 0; pixel < kPixels; ++pixel, y = hidden(y + step)) {
      if (pixel < pixels) store(clamp(sums[row][pixel], bounds.alpha, bounds.beta), y, count);
    }
  }
}

template <int64_t Width, int64_t Stride>
void slide_strip(const Strip& s) {
  int64_t channel = 0;
  for (; channel + kLanes <= s.channels; channel += kLanes)
    slide_vector<Width, Stride>(s, channel, kLanes);
  if (channel < s.channels) slide_vector<Width, Stride>(s, channel, s.channels - channel);
}

/// By width, and then by stride.
constexpr std::array kStrips = {slide_strip<3, 1>, slide_strip<3, 2>, slide_strip<5, 1>,
                                slide_strip<5, 2>, slide_strip<7, 1>, slide_strip<7, 2>};

/// Lists the sources of `rows` rows from `first` on, which are a dilation apart. Their windows are
/// then a stride's number of taps apart.
void list_sources(const Window& window, const float* weights, const RowRange& range, int64_t first,
                  int64_t rows, Strip& s) {
  const WindowAxis& down = window.axes[0];
  const WindowAxis& across = window.axes[1];
  s.source_count = 0;
  for (int64_t tap = 0; tap < down.kernel + (rows - 1) * down.stride; ++tap) {
    const int64_t index = down.source(first, tap);
    if (!down.covers(index)) continue;
    Source& source = s.sources[s.source_count++];
    const int64_t place = index < range.held ? index : index % range.held;
    source = {range.x + place * across.input * range.x_step, {}};
    for (int64_t row = 0, own = tap; row < rows; ++row, own -= down.stride) {
      if (own >= 0 && own < down.kernel)
        source.weights[row] = weights + own * across.kernel * s.tap_step;
    }
  }
}

void slide_row(const WindowAxis& across, int64_t x_step, Strip& s, float* y) {
  const int64_t gap = across.dilation;
  const auto steps_in = [gap](int64_t length) { return gap == 1 ? length : ceil_div(length, gap); };
  for (int64_t phase = 0; phase < gap; ++phase) {
    for (int64_t pixel = phase; pixel < across.output; pixel += kPixels * gap) {
      const int64_t start = across.source(pixel, 0);
      const auto columns_before = [&](int64_t index) {
        const int64_t distance = std::max<int64_t>(index - start, 0);
        return (std::uint64_t{1} << std::min<int64_t>(steps_in(distance), 63)) - 1;
      };
      s.present = columns_before(across.input) & ~columns_before(0);
      s.offset = start * x_step;
      s.y = y + pixel * s.tap_step;
      s.pixels = steps_in(across.output - pixel);
      kStrips[across.kernel - 3 + across.stride - 1](s);
    }
  }
}

void slide(const ImageLayer& layer, const float* weights, const RowRange& range) {
  const FlushDenormals flush;
  const WindowAxis& down = layer.window.axes[0];
  const WindowAxis& across = layer.window.axes[1];
  const int64_t all_channels = layer.input_channels;
  const int64_t length = across.output * all_channels;
  Strip s{.bias = layer.bias != nullptr ? layer.bias + range.first_channel : nullptr,
          .channels = range.channels,
          .tap_step = all_channels,
          .step = across.dilation * range.x_step,
          .y_step = across.dilation * all_channels,
          .bounds = layer.activation.clamping()};
  const int64_t gap = down.dilation;
  const int64_t most = down.stride < down.kernel ? kMostRows : 1;
  for (int64_t row = range.first; row < range.last; ++row) {
    if ((row - range.first) / gap % most != 0) continue;
    const int64_t rows = gap < range.last - row ? most : 1;
    float* y = range.y + (row - range.first) * length + range.first_channel;
    list_sources(layer.window, weights + range.first_channel, range, row, rows, s);
    s.row_step = (rows - 1) * gap * length;
    slide_row(across, range.x_step, s, y);
    for (int64_t i = 0; i < rows && layer.activation.kind != Unary::Clamp; ++i, y += s.row_step)
      layer.activation.apply(y, y, range.channels, across.output, all_channels);
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(slide);

bool slides(const Window& window) {
  if (window.axes.size() != 2) return false;
  const WindowAxis& down = window.axes[0];
  const WindowAxis& across = window.axes[1];
  // Threads share the rows, and so a sound that is laid out as a picture has too few.
  return down.output >= 4 && down.kernel <= kMostSlidingTaps &&
         (across.kernel == 3 || across.kernel == 5 || across.kernel == 7) &&
         (across.stride == 1 || (across.stride == 2 && across.dilation == 1));
}

void slide_rows(const ImageLayer& layer, const float* weights, const RowRange& rows) {
  HWY_DYNAMIC_DISPATCH(slide)(layer, weights, rows);
}

}  // namespace onnxkit
#endif
