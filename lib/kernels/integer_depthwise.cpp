#include "core/cast.hpp"
#include "kernels/code_windows.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Adds the products of some channels of neighbouring windows. They share each load of a weight,
/// and hide the wait for each addition.
template <size_t Pixels>
HWY_INLINE void add_any_taps(const CodeWindows& windows, int64_t from, const float* weights,
                             int64_t channels, int64_t c, int64_t count,
                             std::array<Vector, Pixels>& sums) {
  for (size_t tap = 0; tap < windows.taps.size(); ++tap) {
    const Vector weight = load(weights + tap * channels + c, count);
    const int64_t step = windows.steps[tap];
    const Code* codes = windows.taps[tap] + from * step + c;
    HWY_UNROLL(8)
    for (size_t i = 0; i < Pixels; ++i)
      sums[i] = hn::MulAdd(load_codes(codes + i * step, count), weight, sums[i]);
  }
}

/// The same for the usual rows of three neighbouring taps. Converting a code takes longer than
/// multiplying it, so here the windows that overlap share that too.
template <size_t Stride, size_t Pixels>
HWY_INLINE void add_rows_of_three(const CodeWindows& windows, int64_t from, const float* weights,
                                  int64_t channels, int64_t c, int64_t count,
                                  std::array<Vector, Pixels>& sums) {
  for (size_t tap = 0; tap < windows.taps.size(); tap += 3) {
    const auto weight = [&](size_t j) { return load(weights + (tap + j) * channels + c, count); };
    const std::array row = {weight(0), weight(1), weight(2)};
    const size_t step = windows.steps[tap] / Stride;
    const Code* codes = windows.taps[tap] + from * windows.steps[tap] + c;
    HWY_UNROLL(16)
    for (size_t i = 0; i < (Pixels - 1) * Stride + 3; ++i, codes += step) {
      const Vector x = load_codes(codes, count);
      HWY_UNROLL(3)
      for (size_t j = 0; j < 3; ++j) {
        const size_t pixel = (i - j) / Stride;
        if (i >= j && (i - j) % Stride == 0 && pixel < Pixels)
          sums[pixel] = hn::MulAdd(x, row[j], sums[pixel]);
      }
    }
  }
}

/// For each channel, the sum that a window starts from, and what turns a sum into the result's
/// units. Each list is padded to whole vectors of codes.
struct Scaling {
  float* scales;
  float* starts;
  float* biases;

  Scaling(const CodeImages& images, const DepthwiseFilters& filters, const IntegerResult& result) {
    const float unit = result.quantiser.value_or(Quantiser{}).scale;
    const int64_t padded = round_up(images.channels, kDotChannels);
    thread_local Scratch scratch;
    scales = scratch.floats(3 * padded);
    starts = scales + padded;
    biases = starts + padded;
    for_each_vector(padded, [&](int64_t c, int64_t) {
      const auto given = [&](const float* list) {
        return list != nullptr && c < images.channels ? load(list + c, images.channels - c)
                                                      : splat(0);
      };
      store(given(filters.scales.data()) * splat(images.quantiser.scale / unit), scales + c);
      store(given(filters.sums.data()) * splat(static_cast<float>(-images.quantiser.zero)),
            starts + c);
      store(given(result.bias) / splat(unit), biases + c);
    });
  }
};

/// A `Stride` of 0 takes any window.
template <size_t Stride>
void convolve_pixels(const CodeImages& images, const DepthwiseFilters& filters,
                     const IntegerResult& given, int64_t first, int64_t last) {
  // Copies, because the compiler must assume that a stored code can change anything.
  const IntegerResult result = given;
  const int64_t channels = images.channels;
  const float* weights = filters.taps.data();
  const CodeWriter writer(result.quantiser.value_or(Quantiser{}), result.activation);
  const Scaling scaling(images, filters, result);
  const auto convolve_group = [=]<int Pixels>(const CodeWindows& windows, int64_t from) {
    for_each_vector(channels, [&](int64_t c, int64_t count) {
      std::array<Vector, Pixels> sums;
      sums.fill(load(scaling.starts + c));
      // Only a window on its own can have part of a row in the padding.
      if constexpr (Stride > 0 && Pixels > 1) {
        add_rows_of_three<Stride>(windows, from, weights, channels, c, count, sums);
      } else {
        add_any_taps(windows, from, weights, channels, c, count, sums);
      }
      const Vector scale = load(scaling.scales + c);
      const Vector bias = load(scaling.biases + c);
      HWY_UNROLL(8)
      for (int i = 0; i < Pixels; ++i) {
        const Vector value = hn::MulAdd(sums[i], scale, bias);
        const int64_t at = (windows.pixel + from + i) * channels + c;
        if (result.quantiser) {
          writer.store(value, static_cast<Code*>(result.data) + at, count);
        } else {
          store(value, static_cast<float*>(result.data) + at, count);
        }
      }
    });
  };
  for_each_window(images, images.quantiser.zero, first, last, [&](const CodeWindows& windows) {
    int64_t from = 0;
    for (; from + 6 <= windows.count; from += 6)
      convolve_group.template operator()<6>(windows, from);
    for (; from + 2 <= windows.count; from += 2)
      convolve_group.template operator()<2>(windows, from);
    if (from < windows.count) convolve_group.template operator()<1>(windows, from);
  });
  if (result.quantiser || result.activation == Unary{}) return;
  float* y = static_cast<float*>(result.data) + first * channels;
  result.activation.apply(y, y, (last - first) * channels);
}

#if HWY_TARGET == HWY_AVX3
// With VNNI, one instruction multiplies a column of four taps. So four rows of the input are
// interleaved first, which all the windows along them share.
namespace dots {

using Words = hn::Vec<decltype(kInteger)>;

/// Highway, as it is configured, would spell this instruction out.
HWY_INLINE void add_dots(Words& sums, const Code* codes, Words weights) {
  const Words x = hn::LoadU(kInteger, reinterpret_cast<const std::int32_t*>(codes));
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(weights.raw));
}

/// Writes the input's columns [first, last) under the window's rows from `row` on, and up to a
/// vector's worth beyond.
void interleave(const CodeImages& images, int64_t line, int64_t row, int64_t first, int64_t last,
                Code* y) {
  const hn::ScalableTag<Code> bytes;
  const auto zero = static_cast<Code>(images.quantiser.zero);
  const int64_t channels = images.channels;
  const int64_t begin = std::min(std::max<int64_t>(first, 0), last);
  const int64_t end = std::clamp(images.columns.input, begin, last);
  std::array<const Code*, 4> rows{};
  for (int64_t i = 0; i < 4 && row + i < images.window_rows(); ++i)
    rows[i] = images.source_row(line, row + i);
  y = std::fill_n(y, 4 * (begin - first) * channels, zero);
  const int64_t length = (end - begin) * channels;
  for (int64_t i = 0; i < length; i += kDotChannels) {
    const auto from = [&](const Code* x) {
      return x != nullptr ? hn::LoadN(bytes, x + begin * channels + i, length - i)
                          : hn::Set(bytes, zero);
    };
    hn::StoreInterleaved4(from(rows[0]), from(rows[1]), from(rows[2]), from(rows[3]), bytes,
                          y + 4 * i);
  }
  std::fill_n(y + 4 * length, 4 * (last - end) * channels, zero);
}

/// Neighbouring windows, whose fours of rows lie `plane_step` apart in `x`.
struct Stretch {
  const Code* x;
  int64_t pixels, channels, plane_step, stride;
  const std::int8_t* weights;
  Code* y;
};

template <int64_t Width, int64_t Planes, int64_t Vectors>
HWY_FLATTEN void convolve_bunch(const Stretch s, const Scaling scaling, const CodeWriter writer,
                                int64_t c, int64_t count) {
  const int64_t tap_step = round_up(s.channels, kDotChannels);
  const auto* taps = reinterpret_cast<const std::int32_t*>(s.weights) + c;
  std::array<Words, Vectors> starts;
  std::array<std::array<Words, Width * Planes>, Vectors> weights;
  for (int64_t v = 0; v < Vectors; ++v) {
    starts[v] = hn::ConvertTo(kInteger, load(scaling.starts + c + v * kLanes));
    for (int64_t tap = 0; tap < Width * Planes; ++tap)
      weights[v][tap] = hn::LoadU(kInteger, taps + tap * tap_step + v * kLanes);
  }
  for (int64_t pixel = 0; pixel < s.pixels; ++pixel) {
    const Code* x = s.x + 4 * (pixel * s.stride * s.channels + c);
    const auto value = [&](int64_t i) {
      Words sum = starts[i / kLanes];
      HWY_UNROLL(10)
      for (int64_t tap = 0; tap < Width * Planes; ++tap) {
        add_dots(sum, x + tap / Width * s.plane_step + 4 * (tap % Width * s.channels + i),
                 weights[i / kLanes][tap]);
      }
      return hn::MulAdd(hn::ConvertTo(kFloat, sum), load(scaling.scales + c + i),
                        load(scaling.biases + c + i));
    };
    writer.store_bunch<Vectors>(value, s.y + pixel * s.channels + c, count);
  }
}

/// Windows that are `Width` taps wide, and at most `Planes` fours of rows high.
template <int64_t Width, int64_t Planes>
void convolve(const CodeImages& images, const DepthwiseFilters& filters,
              const IntegerResult& result, int64_t first, int64_t last) {
  constexpr int64_t kBytesInCache = 16 << 10;
  constexpr int64_t kFewestPixels = 7;
  const WindowAxis& across = images.columns;
  const int64_t channels = images.channels;
  const CodeWriter writer(*result.quantiser, result.activation);
  const Scaling scaling(images, filters, result);
  const int64_t most =
      std::max(kBytesInCache / (4 * Planes * across.stride * channels), kFewestPixels);
  const int64_t plane_step = 4 * ((most * across.stride + Width) * channels + kDotChannels);
  thread_local Scratch scratch;
  Code* x = scratch.array_of<Code>(Planes * plane_step).data();
  for (int64_t pixels = 0; first < last; first += pixels) {
    const int64_t column = first % across.output;
    pixels = std::min({most, across.output - column, last - first});
    for (int64_t plane = 0; plane < Planes; ++plane) {
      interleave(images, first / across.output, 4 * plane, across.source(column, 0),
                 across.source(column + pixels - 1, Width), x + plane * plane_step);
    }
    const Stretch stretch{.x = x,
                          .pixels = pixels,
                          .channels = channels,
                          .plane_step = plane_step,
                          .stride = across.stride,
                          .weights = filters.fours.data(),
                          .y = static_cast<Code*>(result.data) + first * channels};
    for_each_bunch(channels, [&]<int64_t Vectors>(int64_t c, int64_t count) {
      convolve_bunch<Width, Planes, Vectors>(stretch, scaling, writer, c, count);
    });
  }
}

}  // namespace dots
#endif

void convolve_channels(const CodeImages& images, const DepthwiseFilters& filters,
                       const IntegerResult& result, int64_t first, int64_t last) {
  const WindowAxis& across = images.columns;
#if HWY_TARGET == HWY_AVX3
  if (result.quantiser && !filters.fours.empty() && across.dilation == 1 && across.stride <= 2 &&
      __builtin_cpu_supports("avx512vnni")) {
    const int64_t planes = ceil_div(images.window_rows(), 4);
    if (across.kernel == 3 && planes == 1)
      return dots::convolve<3, 1>(images, filters, result, first, last);
    if (across.kernel == 5 && planes == 2)
      return dots::convolve<5, 2>(images, filters, result, first, last);
  }
#endif
  const int64_t stride = across.kernel == 3 && across.dilation == 1 ? across.stride : 0;
  if (stride == 1) return convolve_pixels<1>(images, filters, result, first, last);
  if (stride == 2) return convolve_pixels<2>(images, filters, result, first, last);
  convolve_pixels<0>(images, filters, result, first, last);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(convolve_channels);

std::vector<std::int8_t> in_fours(const std::vector<float>& taps, int64_t channels, int64_t width) {
  if (std::ranges::any_of(taps, [](float tap) { return tap < -128 || tap > 127; })) return {};
  const int64_t rows = std::ssize(taps) / channels / width;
  const int64_t padded = round_up(channels, kDotChannels);
  std::vector<std::int8_t> fours(round_up(rows, 4) * width * padded);
  for (int64_t tap = 0; tap < rows * width; ++tap) {
    const int64_t row = tap / width;
    std::int8_t* to = &fours[(row / 4 * width + tap % width) * padded * 4 + row % 4];
    for (int64_t c = 0; c < channels; ++c)
      to[4 * c] = static_cast<std::int8_t>(taps[tap * channels + c]);
  }
  return fours;
}

}  // namespace

DepthwiseFilters depthwise_filters(const QuantisedMatrix& matrix, int64_t width) {
  const int64_t channels = matrix.codes.shape()[0];
  const int64_t taps = matrix.codes.shape()[1];
  const std::vector<float> codes = to_vector<float>(matrix.codes);
  DepthwiseFilters filters{.taps = std::vector<float>(taps * channels),
                           .sums = std::vector<float>(channels),
                           .scales = matrix.scales};
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float centred = codes[c * taps + tap] - static_cast<float>(matrix.zeros[c]);
      filters.taps[tap * channels + c] = centred;
      filters.sums[c] += centred;
    }
  }
  filters.fours = in_fours(filters.taps, channels, width);
  return filters;
}

void convolve_depthwise(const CodeImages& images, const DepthwiseFilters& filters,
                        const IntegerResult& result, ThreadPool& pool) {
  pool.split(images.output_pixels(), std::ssize(filters.taps), [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(convolve_channels)(images, filters, result, first, last);
  });
}

}  // namespace onnxkit
#endif
