// A strip of neighbouring outputs keeps its sums in registers. Each input is loaded once, and
// serves every window that holds it:
//
//     input     x0 x1 x2 x3 x4 ...
//     sum 0     w0 w1 w2
//     sum 1        w0 w1 w2
//     sum 2           w0 w1 w2
//
// A dilated row is several such rows, dealt into one another.
#include "kernels/depthwise.hpp"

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

/// Steps and offsets are in floats.
struct Strip {
  /// The rows of the window that lie within the input, and the weights of the first of them.
  std::array<const float*, kMostSlidingTaps> rows;
  int64_t row_count;
  const float* weights;
  const float* bias;
  int64_t channels;
  /// Where the strip's first column lies in a row, and the step to the next, which outputs share.
  int64_t offset, step;
  /// A bit for each column that is no padding.
  std::uint64_t present;
  float* y;
  int64_t pixels;
  Unary bounds;
};

template <int64_t Width, int64_t Stride>
HWY_INLINE void slide_vector(const Strip& s, int64_t channel, int64_t count) {
  std::array<Vector, kPixels> sums;
  const Vector bias = s.bias != nullptr ? load(s.bias + channel, count) : splat(0);
#pragma GCC unroll 7
  for (Vector& sum : sums) sum = bias;
  const float* taps = s.weights + channel;
  for (int64_t row = 0; row < s.row_count; ++row) {
    std::array<Vector, Width> weights;
#pragma GCC unroll 7
    for (int64_t tap = 0; tap < Width; ++tap, taps += s.channels) weights[tap] = load(taps, count);
    const float* x = s.rows[row];
    int64_t at = s.offset + channel;
#pragma GCC unroll 19
    for (int64_t column = 0; column < (kPixels - 1) * Stride + Width; ++column, at += s.step) {
      // Keeps the one index, which the compiler would trade for more than there are registers.
      __asm__("" : "+r"(at));
      if ((s.present >> column & 1) == 0) [[unlikely]]
        continue;
      const Vector value = load(x + at, count);
#pragma GCC unroll 7
      for (int64_t pixel = 0; pixel < kPixels; ++pixel) {
        const int64_t tap = column - pixel * Stride;
        if (tap >= 0 && tap < Width) sums[pixel] = hn::MulAdd(value, weights[tap], sums[pixel]);
      }
    }
  }
  float* y = s.y + channel;
#pragma GCC unroll 7
  for (int64_t pixel = 0; pixel < kPixels; ++pixel) {
    if (pixel < s.pixels)
      store(clamp(sums[pixel], s.bounds.alpha, s.bounds.beta), y + pixel * s.step, count);
  }
}

template <int64_t Width, int64_t Stride>
void slide_strip(const Strip& given) {
  const Strip s = given;
  int64_t channel = 0;
  for (; channel + kLanes <= s.channels; channel += kLanes)
    slide_vector<Width, Stride>(s, channel, kLanes);
  if (channel < s.channels) slide_vector<Width, Stride>(s, channel, s.channels - channel);
}

/// By width, and then by stride.
constexpr std::array kStrips = {slide_strip<3, 1>, slide_strip<3, 2>, slide_strip<5, 1>,
                                slide_strip<5, 2>, slide_strip<7, 1>, slide_strip<7, 2>};

void slide_row(const WindowAxis& across, Strip& s, float* y) {
  const int64_t gap = across.dilation;
  for (int64_t phase = 0; phase < gap; ++phase) {
    for (int64_t pixel = phase; pixel < across.output; pixel += kPixels * gap) {
      const int64_t start = across.source(pixel, 0);
      const auto columns_before = [&](int64_t index) {
        const int64_t distance = std::max<int64_t>(index - start, 0);
        return (std::uint64_t{1} << std::min<int64_t>(ceil_div(distance, gap), 63)) - 1;
      };
      s.present = columns_before(across.input) & ~columns_before(0);
      s.offset = start * s.channels;
      s.y = y + pixel * s.channels;
      s.pixels = ceil_div(across.output - pixel, gap);
      kStrips[across.kernel - 3 + across.stride - 1](s);
    }
  }
}

void slide(const ImageLayer& layer, const float* weights, const RowRange& range) {
  const FlushDenormals flush;
  const WindowAxis& down = layer.window.axes[0];
  const WindowAxis& across = layer.window.axes[1];
  const int64_t channels = layer.input_channels;
  Strip s{.bias = layer.bias,
          .channels = channels,
          .step = across.dilation * channels,
          .bounds = layer.activation.clamping()};
  float* y = range.y;
  for (int64_t row = range.first; row < range.last; ++row, y += across.output * channels) {
    s.row_count = 0;
    s.weights = weights;
    for (int64_t tap = 0; tap < down.kernel; ++tap) {
      const int64_t source = down.source(row, tap);
      if (source < 0) s.weights += across.kernel * channels;
      if (down.covers(source))
        s.rows[s.row_count++] = range.x + source % range.held * across.input * channels;
    }
    slide_row(across, s, y);
    if (layer.activation.kind != Unary::Clamp)
      layer.activation.apply(y, y, across.output * channels);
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
