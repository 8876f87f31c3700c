#include "kernels/integer_images.hpp"

#include "core/cast.hpp"
#include "kernels/integer_tiles.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_images.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Neighbouring windows in one row of the output, whose taps lie alike inside and outside the
/// image.
struct Windows {
  int64_t pixel, count;
  /// Each tap's input pixel for the first window, and the distance from there to the next's.
  std::span<const Code* const> taps;
  std::span<const int64_t> steps;
};

/// Covers the output pixels [first, last). Outside the image, every code is `padding`.
template <class Visit>
HWY_INLINE void for_each_window(const CodeImages& images, Code padding, int64_t first, int64_t last,
                                const Visit& visit) {
  thread_local Scratch for_padding;
  thread_local Scratch for_taps;
  thread_local Scratch for_steps;
  const auto [batch, channels, rows, columns, x, quantiser] = images;
  const std::span<Code> outside = for_padding.array_of<Code>(channels);
  std::ranges::fill(outside, padding);
  const std::span<const Code*> taps = for_taps.array_of<const Code*>(rows.kernel * columns.kernel);
  const std::span<int64_t> steps = for_steps.array_of<int64_t>(std::ssize(taps));
  // The windows before this column end inside the row.
  const int64_t inner_end =
      floor_div(columns.input + columns.pad_begin - columns.extent(), columns.stride) + 1;
  for (int64_t pixel = first; pixel < last;) {
    const int64_t line = pixel / columns.output;
    const int64_t column = pixel - line * columns.output;
    const Code* image = x + line / rows.output * rows.input * columns.input * channels;
    for (int64_t i = 0, tap = 0; i < rows.kernel; ++i) {
      const int64_t down = rows.source(line % rows.output, i);
      for (int64_t j = 0; j < columns.kernel; ++j, ++tap) {
        const int64_t across = columns.source(column, j);
        const bool is_inside = rows.covers(down) && columns.covers(across);
        taps[tap] = is_inside ? image + (down * columns.input + across) * channels : outside.data();
        steps[tap] = is_inside ? columns.stride * channels : 0;
      }
    }
    const int64_t alike =
        columns.source(column, 0) >= 0 ? std::min(inner_end, columns.output) - column : 1;
    const int64_t count = std::clamp<int64_t>(alike, 1, last - pixel);
    visit(Windows{.pixel = pixel, .count = count, .taps = taps, .steps = steps});
    pixel += count;
  }
}

void convolve_channels(const CodeImages& images, const DepthwiseFilters& filters,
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
  // Several pixels at once share each load of a weight, and hide the wait for each addition.
  const auto convolve_group = [=]<int Pixels>(const Windows& windows, int64_t from) {
    for_each_vector(channels, [&](int64_t c, int64_t count) {
      std::array<Vector, Pixels> sums;
      sums.fill(load(starts + c, count));
      for (size_t tap = 0; tap < windows.taps.size(); ++tap) {
        const Vector weight = load(weights + tap * channels + c, count);
        const int64_t step = windows.steps[tap];
        const Code* codes = windows.taps[tap] + from * step + c;
        HWY_UNROLL(8)
        for (int i = 0; i < Pixels; ++i)
          sums[i] = hn::MulAdd(load_codes(codes + i * step, count), weight, sums[i]);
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
  for_each_window(images, images.quantiser.zero, first, last, [&](const Windows& windows) {
    int64_t from = 0;
    for (; from + 6 <= windows.count; from += 6) convolve_group.operator()<6>(windows, from);
    for (; from + 2 <= windows.count; from += 2) convolve_group.operator()<2>(windows, from);
    if (from < windows.count) convolve_group.operator()<1>(windows, from);
  });
  if (result.quantiser || result.activation == Unary{}) return;
  float* y = static_cast<float*>(result.data) + first * channels;
  result.activation.apply(y, y, (last - first) * channels);
}

void pool_pixels(const CodeImages& images, Code* y, int64_t first, int64_t last) {
  const hn::ScalableTag<Code> bytes;
  const int64_t channels = images.channels;
  for_each_window(images, 0, first, last, [=](const Windows& windows) {
    for (int64_t i = 0; i < windows.count; ++i) {
      for (int64_t c = 0; c < channels; c += static_cast<int64_t>(hn::Lanes(bytes))) {
        auto largest = hn::Zero(bytes);
        for (size_t tap = 0; tap < windows.taps.size(); ++tap) {
          const Code* codes = windows.taps[tap] + i * windows.steps[tap] + c;
          largest = hn::Max(largest, hn::LoadN(bytes, codes, channels - c));
        }
        hn::StoreN(largest, bytes, y + (windows.pixel + i) * channels + c, channels - c);
      }
    }
  });
}

/// The runs are short, and a call to memcpy for each would cost more than the copy.
HWY_INLINE void copy_codes(const Code* from, int64_t count, Code* to) {
  const hn::ScalableTag<Code> bytes;
  const auto width = static_cast<int64_t>(hn::Lanes(bytes));
  for (; count >= width; count -= width, from += width, to += width)
    hn::StoreU(hn::LoadU(bytes, from), bytes, to);
  if (count > 0) hn::StoreN(hn::LoadN(bytes, from, count), bytes, to, count);
}

/// Writes the windows of the output pixels [first, last) as rows that lie `step` apart.
void gather_windows(const CodeImages& images, int64_t first, int64_t last, Code* to, int64_t step) {
  const auto [batch, channels, rows, columns, x, quantiser] = images;
  const int64_t length = columns.kernel * channels;
  for (int64_t pixel = first; pixel < last; ++pixel, to += step) {
    const int64_t line = pixel / columns.output;
    const int64_t column = pixel % columns.output;
    const int64_t start = columns.source(column, 0);
    const bool is_one_run =
        columns.dilation == 1 && start >= 0 && start + columns.kernel <= columns.input;
    const int64_t image = line / rows.output;
    for (int64_t i = 0; i < rows.kernel; ++i) {
      const int64_t down = rows.source(line - image * rows.output, i);
      const int64_t origin = (image * rows.input + down) * columns.input;
      if (rows.covers(down) && is_one_run) {
        copy_codes(x + (origin + start) * channels, length, to + i * length);
        continue;
      }
      for (int64_t j = 0; j < columns.kernel; ++j) {
        const int64_t across = columns.source(column, j);
        Code* tap = to + i * length + j * channels;
        if (rows.covers(down) && columns.covers(across)) {
          copy_codes(x + (origin + across) * channels, channels, tap);
        } else {
          std::fill_n(tap, channels, quantiser.zero);
        }
      }
    }
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(convolve_channels);
HWY_EXPORT(pool_pixels);
HWY_EXPORT(gather_windows);

void convolve(const CodeImages& images, const IntegerPanels& filters, const IntegerResult& result,
              ThreadPool& pool) {
  // A byte is cheap to copy beside the products that it takes part in, so windows are gathered
  // into rows, in bands that stay in the second-level cache.
  constexpr int64_t kBandBytes = 192 << 10;
  const int64_t pixels = images.output_pixels();
  const int64_t step = round_up(filters.depth, kGroupDepth);
  const auto multiply_rows = [&](const Code* rows, int64_t first, int64_t last) {
    multiply({.rows = last - first,
              .a = rows,
              .a_step = step,
              .a_quantiser = images.quantiser,
              .b = &filters,
              .c = result.from(first * filters.columns)},
             pool);
  };
  if (images.rows.is_pointwise() && images.columns.is_pointwise() && step == images.channels)
    return multiply_rows(images.x, 0, pixels);
  // Each band reads all the filters, so with large ones the threads share the columns instead.
  const int64_t band_bytes = std::max(kBandBytes, std::min(filters.codes.size(), 4 * kBandBytes));
  int64_t bands = ceil_div(pixels, std::max<int64_t>(band_bytes / step, 1));
  if (bands > 1) bands = round_up(bands, pool.size());
  const int64_t height =
      round_up(ceil_div(pixels, std::max<int64_t>(bands, 1)), IntegerTile::kRows);
  pool.run(pixels > 0 ? ceil_div(pixels, height) : 0, [&](int64_t band) {
    thread_local Scratch scratch;
    const int64_t first = band * height;
    const int64_t count = std::min(height, pixels - first);
    Code* rows = scratch.array_of<Code>(count * step).data();
    pool.split(count, step / 4, [&](int64_t from, int64_t to) {
      HWY_DYNAMIC_DISPATCH(gather_windows)(images, first + from, first + to, rows + from * step,
                                           step);
    });
    multiply_rows(rows, first, first + count);
  });
}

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

void max_pool(const CodeImages& images, Code* y, ThreadPool& pool) {
  pool.split(images.output_pixels(), images.channels, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(pool_pixels)(images, y, first, last);
  });
}

}  // namespace onnxkit
#endif
