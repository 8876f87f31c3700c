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

/// A `Stride` of 0 takes any window.
template <size_t Stride>
void convolve_pixels(const CodeImages& images, const DepthwiseFilters& filters,
                     const IntegerResult& given, int64_t first, int64_t last) {
  // Copies, because the compiler must assume that a stored code can change anything.
  const IntegerResult result = given;
  const int64_t channels = images.channels;
  const float* weights = filters.taps.data();
  const Quantiser to = result.quantiser.value_or(Quantiser{});
  const CodeWriter writer(to, result.activation);

  thread_local Scratch scratch;
  float* scales = scratch.floats(3 * channels);
  float* starts = scales + channels;
  float* biases = starts + channels;
  for (int64_t c = 0; c < channels; ++c) {
    scales[c] = filters.scales[c] * (images.quantiser.scale / to.scale);
    starts[c] = filters.sums[c] * static_cast<float>(-images.quantiser.zero);
    biases[c] = result.bias != nullptr ? result.bias[c] / to.scale : 0;
  }
  const auto convolve_group = [=]<int Pixels>(const CodeWindows& windows, int64_t from) {
    for_each_vector(channels, [&](int64_t c, int64_t count) {
      std::array<Vector, Pixels> sums;
      sums.fill(load(starts + c, count));
      // Only a window on its own can have part of a row in the padding.
      if constexpr (Stride > 0 && Pixels > 1) {
        add_rows_of_three<Stride>(windows, from, weights, channels, c, count, sums);
      } else {
        add_any_taps(windows, from, weights, channels, c, count, sums);
      }
      const Vector scale = load(scales + c, count);
      const Vector bias = load(biases + c, count);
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

void convolve_channels(const CodeImages& images, const DepthwiseFilters& filters,
                       const IntegerResult& result, int64_t first, int64_t last) {
  const WindowAxis& across = images.columns;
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

HWY_EXPORT(convolve_channels);

DepthwiseFilters depthwise_filters(const QuantisedMatrix& matrix) {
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
