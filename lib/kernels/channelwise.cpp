#include "kernels/channelwise.hpp"

#include "kernels/depthwise.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"

#ifndef ONNXKIT_CHANNELWISE_ONCE
#define ONNXKIT_CHANNELWISE_ONCE
namespace onnxkit {
namespace {
enum class Mix : std::uint8_t { Weighted, Grouped, Max, Mean };

/// A layer's window as three axes.
struct Volume {
  WindowAxis deep, down, across;
  int64_t channels;
};
}  // namespace
}  // namespace onnxkit
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/channelwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Neighbours that share each load of a weight. More would leave longer ends to do one by one.
constexpr int64_t kPixelsAtOnce = 4;

/// The taps of a window that lie within the input.
struct Taps {
  int64_t first, count;

  static Taps at(const WindowAxis& axis, int64_t position) {
    const int64_t start = axis.source(position, 0);
    if (start >= 0 && axis.source(position, axis.kernel - 1) < axis.input) return {0, axis.kernel};
    const int64_t first = std::max<int64_t>(ceil_div(-start, axis.dilation), 0);
    const int64_t last = std::min(ceil_div(axis.input - start, axis.dilation), axis.kernel);
    return {first, std::max<int64_t>(last - first, 0)};
  }
};

/// Neighbouring windows that have the same taps. Pointers are at the first tap; steps are in
/// floats.
struct Stretch {
  const float* x;
  const float* weights;
  const float* bias;
  float* y;
  int64_t channels, group;
  /// The taps along each axis.
  int64_t planes, rows, columns;
  int64_t plane_step, row_step, column_step, pixel_step, weight_plane_step, weight_row_step;
  Unary bounds;
};

/// Sum i is that of pixel i % Pixels and vector i / Pixels, so that neighbours share a weight.
template <Mix Kind, int64_t Pixels, int64_t Vectors>
HWY_INLINE void mix_vectors(const Stretch& s, int64_t channel, int64_t count) {
  std::array<Vector, Pixels * Vectors> sums;
#pragma GCC unroll 16
  for (int64_t i = 0; i < Pixels * Vectors; ++i) {
    sums[i] = s.bias != nullptr ? load(s.bias + channel + i / Pixels * kLanes, count)
                                : splat(Kind == Mix::Max ? -kInfinity : 0);
  }
  for (int64_t plane = 0; plane < s.planes; ++plane) {
    for (int64_t row = 0; row < s.rows; ++row) {
      for (int64_t column = 0; column < s.columns; ++column) {
        const float* x =
            s.x + plane * s.plane_step + row * s.row_step + column * s.column_step + channel;
#pragma GCC unroll 16
        for (int64_t i = 0; i < Pixels * Vectors; ++i) {
          const int64_t lane = i / Pixels * kLanes;
          const Vector value = load(x + i % Pixels * s.pixel_step + lane, count);
          if constexpr (Kind == Mix::Weighted) {
            const float* weights = s.weights + plane * s.weight_plane_step +
                                   row * s.weight_row_step + column * s.channels + channel;
            sums[i] = hn::MulAdd(value, load(weights + lane, count), sums[i]);
          } else {
            sums[i] = Kind == Mix::Max ? larger(sums[i], value) : sums[i] + value;
          }
        }
      }
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < Pixels * Vectors; ++i) {
    if (Kind == Mix::Mean)
      sums[i] = sums[i] / splat(static_cast<float>(s.planes * s.rows * s.columns));
    if (Kind == Mix::Weighted) sums[i] = clamp(sums[i], s.bounds.alpha, s.bounds.beta);
    store(sums[i], s.y + i % Pixels * s.channels + channel + i / Pixels * kLanes, count);
  }
}

/// Each sum stays in the lane of its input, and moves to the lane of its output at the end. In
/// turn r, lane c works for output c ^ r. With groups of four:
///
///     input     0 1 2 3   4 5 6 7
///     turn 0    0 1 2 3   4 5 6 7
///     turn 1    1 0 3 2   5 4 7 6
///     turn 2    2 3 0 1   6 7 4 5
///     turn 3    3 2 1 0   7 6 5 4
template <int64_t Pixels>
HWY_INLINE void mix_groups(const Stretch& s, int64_t channel, int64_t count) {
  // The sums of four pixels take half of the registers: 32 with AVX-512, else 16.
  constexpr int64_t kTurns = kLanes == 16 ? 4 : 2;
  const Vector bias = s.bias != nullptr ? load(s.bias + channel, count) : splat(0);
  float* y = s.y + channel;
  for (int64_t turn = 0; turn < s.group; turn += kTurns) {
    std::array<Vector, Pixels * kTurns> sums;
    sums.fill(splat(0));
    for (int64_t row = 0; row < s.rows; ++row) {
      for (int64_t column = 0; column < s.columns; ++column) {
        const float* x = s.x + row * s.row_step + column * s.column_step + channel;
        const float* weights =
            s.weights + row * s.weight_row_step + (column * s.group + turn) * s.channels + channel;
#pragma GCC unroll 16
        for (int64_t i = 0; i < Pixels * kTurns; ++i) {
          sums[i] = hn::MulAdd(load(x + i / kTurns * s.pixel_step, count),
                               load(weights + i % kTurns * s.channels, count), sums[i]);
        }
      }
    }
#pragma GCC unroll 4
    for (int64_t pixel = 0; pixel < Pixels; ++pixel, y += s.channels) {
      Vector total = turn > 0 ? load(y, count) : bias;
#pragma GCC unroll 4
      for (int64_t i = 0; i < kTurns; ++i) {
        const auto partners = hn::Iota(kInteger, 0) ^ hn::Set(kInteger, turn + i);
        total = total + hn::TableLookupLanes(sums[pixel * kTurns + i],
                                             hn::IndicesFromVec(kFloat, partners));
      }
      const bool is_last = turn + kTurns == s.group;
      store(is_last ? clamp(total, s.bounds.alpha, s.bounds.beta) : total, y, count);
    }
    y -= Pixels * s.channels;
  }
}

/// Eight sums at a time hide the latency of each.
template <Mix Kind, int64_t Pixels>
HWY_NOINLINE void mix_pixels(const Stretch& given) {
  constexpr int64_t kVectors = 8 / Pixels;
  const Stretch s = given;
  if constexpr (Kind == Mix::Grouped) {
    return for_each_vector(s.channels,
                           [&](int64_t i, int64_t count) { mix_groups<Pixels>(s, i, count); });
  }
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= s.channels; channel += kVectors * kLanes)
    mix_vectors<Kind, Pixels, kVectors>(s, channel, kLanes);
  for_each_vector(s.channels - channel, [&](int64_t i, int64_t count) {
    mix_vectors<Kind, Pixels, 1>(s, channel + i, count);
  });
}

template <Mix Kind>
void mix_span(const ImageLayer& layer, const Volume& volume, const Tensor* weights, int64_t first,
              int64_t last) {
  const auto& [deep, down, across, channels] = volume;
  const int64_t group = weights != nullptr ? weights->shape()[1] : 1;
  Stretch s{.bias = layer.bias,
            .channels = channels,
            .group = group,
            .plane_step = deep.dilation * down.input * across.input * channels,
            .row_step = down.dilation * across.input * channels,
            .column_step = across.dilation * channels,
            .pixel_step = across.stride * channels,
            .weight_plane_step = down.kernel * across.kernel * channels,
            .weight_row_step = across.kernel * group * channels,
            .bounds = layer.activation.clamping()};
  for (int64_t row = first / across.output; row * across.output < last; ++row) {
    const Taps rows = Taps::at(down, row % down.output);
    const int64_t plane = row / down.output;
    const Taps planes = Taps::at(deep, plane % deep.output);
    const int64_t input_plane =
        plane / deep.output * deep.input + deep.source(plane % deep.output, planes.first);
    const int64_t input_row = input_plane * down.input + down.source(row % down.output, rows.first);
    s.planes = planes.count;
    const int64_t end = std::min(across.output, last - row * across.output);
    for (int64_t pixel = std::max<int64_t>(first - row * across.output, 0); pixel < end;) {
      const Taps columns = Taps::at(across, pixel);
      const auto has_whole = [&](int64_t count) {
        return columns.count == across.kernel && pixel + count <= end &&
               across.covers(across.source(pixel + count - 1, across.kernel - 1));
      };
      s.rows = columns.count > 0 && planes.count > 0 ? rows.count : 0;
      s.columns = columns.count;
      s.x =
          layer.x +
          (s.rows > 0 ? (input_row * across.input + across.source(pixel, columns.first)) * channels
                      : 0);
      if (weights != nullptr && s.rows > 0)
        s.weights = raw<float>(*weights) + planes.first * s.weight_plane_step +
                    (rows.first * across.kernel + columns.first) * group * channels;
      s.y = layer.y + (row * across.output + pixel) * channels;
      const int64_t count = has_whole(kPixelsAtOnce) ? kPixelsAtOnce : 1;
      if (count == 1) {
        mix_pixels<Kind, 1>(s);
      } else {
        mix_pixels<Kind, kPixelsAtOnce>(s);
      }
      if (layer.activation.kind != Unary::Clamp) layer.activation.apply(s.y, s.y, count * channels);
      pixel += count;
    }
  }
}

void mix_windows(Mix kind, const ImageLayer& layer, const Volume& volume, const Tensor* weights,
                 int64_t first, int64_t last) {
  if (kind == Mix::Max) return mix_span<Mix::Max>(layer, volume, weights, first, last);
  if (kind == Mix::Mean) return mix_span<Mix::Mean>(layer, volume, weights, first, last);
  const FlushDenormals flush;
  if (kind == Mix::Grouped) return mix_span<Mix::Grouped>(layer, volume, weights, first, last);
  mix_span<Mix::Weighted>(layer, volume, weights, first, last);
}

int64_t lanes() { return kLanes; }

void sum_in_bands(const float* x, int64_t rows, int64_t width, int64_t step, float factor,
                  float* y) {
  // Summing in bands keeps the precision of a long sum, and reads memory nearly in order: 32 rows
  // are as many streams as a prefetcher follows.
  constexpr int64_t kBand = 32;
  std::fill_n(y, width, 0.0F);
  for (int64_t first = 0; first < rows; first += kBand) {
    for_each_vector(width, [&](int64_t i, int64_t count) {
      Vector even = splat(0);
      Vector odd = splat(0);
      for (int64_t row = first; row < std::min(first + kBand, rows); ++row) {
        even = even + load(x + row * step + i, count);
        std::swap(even, odd);
      }
      store(hn::MulAdd(even + odd, splat(factor), load(y + i, count)), y + i, count);
    });
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(mix_windows);
HWY_EXPORT(lanes);
HWY_EXPORT(sum_in_bands);

Volume volume_of(const ImageLayer& layer, Mix kind) {
  std::span axes(layer.window.axes);
  int64_t channels = layer.input_channels;
  // To a pool, the pixels of last axes that it leaves alone are more channels, which fill vectors.
  const bool pools = kind == Mix::Max || kind == Mix::Mean;
  for (; pools && axes.size() > 1 && axes.back().is_pointwise(); axes = axes.first(axes.size() - 1))
    channels *= axes.back().input;
  const auto from_end = [&](size_t i) {
    return i < axes.size() ? axes[axes.size() - 1 - i] : WindowAxis{};
  };
  return {.deep = from_end(2), .down = from_end(1), .across = from_end(0), .channels = channels};
}

void mix(Mix kind, const ImageLayer& layer, const Tensor* weights, ThreadPool& pool) {
  const Volume volume = volume_of(layer, kind);
  // Windows overlap, so most taps are already in the cache and cost a fraction of a fresh float.
  const int64_t cost = volume.channels * layer.window.taps() / 4;
  pool.split(layer.batch * volume.deep.output * volume.down.output * volume.across.output, cost,
             [&](int64_t first, int64_t last) {
               HWY_DYNAMIC_DISPATCH(mix_windows)(kind, layer, volume, weights, first, last);
             });
}

}  // namespace

bool is_narrow_group(int64_t size) {
  return size == 1 || ((size == 4 || size == 8) && size < HWY_DYNAMIC_DISPATCH(lanes)());
}

Tensor depthwise_weights(const Tensor& filters) {
  const int64_t channels = filters.shape()[0];
  const int64_t group = filters.shape()[1];
  const int64_t taps = filters.size() / (channels * group);
  Tensor weights(DType::Float32, {taps, group, channels});
  const auto* from = raw<float>(filters);
  auto* to = raw<float>(weights);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t turn = 0; turn < group; ++turn) {
      for (int64_t c = 0; c < channels; ++c)
        *to++ = from[((c ^ turn) * group + c % group) * taps + tap];
    }
  }
  return weights;
}

void depthwise_convolution(const ImageLayer& layer, const Tensor& weights, ThreadPool& pool) {
  if (weights.shape()[1] > 1) return mix(Mix::Grouped, layer, &weights, pool);
  if (!slides(layer.window)) return mix(Mix::Weighted, layer, &weights, pool);
  const WindowAxis& down = layer.window.axes[0];
  const int64_t image = layer.window.input_size() * layer.input_channels;
  const int64_t row = layer.window.axes[1].output * layer.input_channels;
  const int64_t cost = row * layer.window.taps() / 4;
  pool.split(layer.batch * down.output, cost, [&](int64_t first, int64_t last) {
    for (int64_t i = first / down.output; first < last; first = ++i * down.output) {
      slide_rows(layer, raw<float>(weights),
                 {.first = first - i * down.output,
                  .last = std::min(last - i * down.output, down.output),
                  .x = layer.x + i * image,
                  .held = down.input,
                  .y = layer.y + first * row,
                  .channels = layer.input_channels});
    }
  });
}

void max_pool(const ImageLayer& layer, ThreadPool& pool) { mix(Mix::Max, layer, nullptr, pool); }

void average_pool(const ImageLayer& layer, ThreadPool& pool) {
  mix(Mix::Mean, layer, nullptr, pool);
}

void sum_rows(const float* x, int64_t rows, int64_t width, int64_t step, float factor, float* y) {
  HWY_DYNAMIC_DISPATCH(sum_in_bands)(x, rows, width, step, factor, y);
}

void add_rows(AxisSplit split, float factor, const float* x, float* y, ThreadPool& pool) {
  thread_local Scratch scratch;
  // Threads share the rows, since each has just written its own share of them. Below 64 KiB, the
  // second pass costs more than that saves.
  const int64_t parts =
      split.outer < pool.size() && split.size * split.inner >= 1 << 14 ? pool.size() : 1;
  float* sums = parts > 1 ? scratch.floats(split.outer * parts * split.inner) : y;
  pool.split(split.outer * parts, split.size * split.inner / parts,
             [&](int64_t first, int64_t last) {
               for (int64_t i = first; i < last; ++i) {
                 const int64_t row = split.size * i / parts;
                 sum_rows(x + row * split.inner, split.size * (i + 1) / parts - row, split.inner,
                          split.inner, factor, sums + i * split.inner);
               }
             });
  for (int64_t i = 0; parts > 1 && i < split.outer; ++i)
    sum_rows(sums + i * parts * split.inner, parts, split.inner, split.inner, 1,
             y + i * split.inner);
}

}  // namespace onnxkit
#endif
