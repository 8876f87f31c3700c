#include "kernels/group_norm.hpp"

#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/group_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Pixels that stay in the first-level cache for a second look: 32 KiB at 256 channels.
constexpr int64_t kBand = 32;

/// Each channel's mean, and its sum of squared deviations. Bands are merged by Chan's formula,
/// which reads the image once and does not cancel as a sum of squares would.
void measure_channels(const float* x, int64_t pixels, int64_t channels, float* means,
                      float* squares) {
  std::fill_n(means, channels, 0.0F);
  std::fill_n(squares, channels, 0.0F);
  for (int64_t seen = 0; seen < pixels; seen += kBand, x += kBand * channels) {
    const int64_t band = std::min(kBand, pixels - seen);
    const float share = static_cast<float>(band) / static_cast<float>(seen + band);
    for_each_vector(channels, [&](int64_t i, int64_t count) {
      Vector sum = splat(0);
      for (int64_t pixel = 0; pixel < band; ++pixel)
        sum = sum + load(x + pixel * channels + i, count);
      const Vector mean = sum / splat(static_cast<float>(band));
      const Vector shift = mean - load(means + i, count);
      Vector square = shift * splat(share * static_cast<float>(seen)) * shift;
      for (int64_t pixel = 0; pixel < band; ++pixel) {
        const Vector deviation = load(x + pixel * channels + i, count) - mean;
        square = hn::MulAdd(deviation, deviation, square);
      }
      store(hn::MulAdd(shift, splat(share), load(means + i, count)), means + i, count);
      store(square + load(squares + i, count), squares + i, count);
    });
  }
}

void rescale_pixels(const GroupNorm& norm, const float* means, const float* factors, int64_t first,
                    int64_t last) {
  const int64_t channels = norm.shape.inner;
  const float* bias = norm.bias;
  for (int64_t start = first; start < last; start += kBand) {
    const int64_t band = std::min(kBand, last - start);
    const float* x = norm.x + start * channels;
    float* y = norm.y + start * channels;
    for (int64_t at = 0; at < band * channels; at += channels) {
      for_each_vector(channels, [&](int64_t i, int64_t count) {
        const Vector deviation = load(x + at + i, count) - load(means + i, count);
        store(hn::MulAdd(deviation, load(factors + i, count), load(bias + i, count)), y + at + i,
              count);
      });
    }
    if (norm.activation != Unary{}) norm.activation.apply(y, y, band * channels);
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {
namespace {

HWY_EXPORT(measure_channels);
HWY_EXPORT(rescale_pixels);

/// Few enough for float32 to keep its precision; parts are merged in float64.
constexpr int64_t kMostPixelsInPart = 1024;

/// Turns the moments of each part and channel into those of the groups, and leaves each channel's
/// mean and factor in the first row of `means` and of `squares`.
void merge_parts(const GroupNorm& norm, int64_t parts, float* means, float* squares) {
  const int64_t pixels = norm.shape.size;
  const int64_t channels = norm.shape.inner;
  const int64_t members = channels / norm.groups;
  for (int64_t first = 0; first < channels; first += members) {
    const auto average = [&](const auto& total) {
      double sum = 0;
      for (int64_t part = 0; part < parts; ++part) {
        const int64_t count = pixels * (part + 1) / parts - pixels * part / parts;
        for (int64_t c = first; c < first + members; ++c)
          sum += total(part * channels + c, static_cast<double>(count));
      }
      return sum / static_cast<double>(pixels * members);
    };
    const double mean = average([&](int64_t i, double count) { return count * means[i]; });
    const double variance = average([&](int64_t i, double count) {
      return squares[i] + count * (means[i] - mean) * (means[i] - mean);
    });
    const double inverse = 1 / std::sqrt(variance + norm.epsilon);
    for (int64_t c = first; c < first + members; ++c) {
      means[c] = static_cast<float>(mean);
      squares[c] = static_cast<float>(norm.scale[c] * inverse);
    }
  }
}

}  // namespace

void normalise_groups(const GroupNorm& norm, ThreadPool& pool) {
  thread_local Scratch scratch;
  const int64_t pixels = norm.shape.size;
  const int64_t channels = norm.shape.inner;
  const int64_t parts = round_up(ceil_div(pixels, kMostPixelsInPart), pool.size());
  // Both are [part, channel], and together a 512th of the image.
  float* means = scratch.floats(2 * parts * channels);
  float* squares = means + parts * channels;
  for (int64_t origin = 0; origin < norm.shape.outer * pixels; origin += pixels) {
    pool.split(parts, pixels * channels / parts, [&](int64_t first, int64_t last) {
      for (int64_t part = first; part < last; ++part) {
        const int64_t start = pixels * part / parts;
        HWY_DYNAMIC_DISPATCH(measure_channels)(norm.x + (origin + start) * channels,
                                               pixels * (part + 1) / parts - start, channels,
                                               means + part * channels, squares + part * channels);
      }
    });
    merge_parts(norm, parts, means, squares);
    pool.split(pixels, channels, [&](int64_t first, int64_t last) {
      HWY_DYNAMIC_DISPATCH(rescale_pixels)(norm, means, squares, origin + first, origin + last);
    });
  }
}

}  // namespace onnxkit
#endif
