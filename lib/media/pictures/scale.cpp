#include "media/pictures/scale.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "media/pictures/picture.hpp"

namespace onnxkit {
namespace {

using Byte = std::uint8_t;

/// Of a weight. It leaves an int32 room for a byte, and for a filter's overshoot.
constexpr int kFractionBits = 22;
constexpr std::int32_t kHalf = 1 << (kFractionBits - 1);

Byte to_byte(std::int32_t sum) { return std::clamp(sum >> kFractionBits, 0, 255); }

double sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

double radius_of(Filter filter) {
  constexpr std::array kRadii = {0.5, 3.0, 1.0, 2.0, 0.5, 1.0};
  return kRadii.at(static_cast<size_t>(filter));
}

double weight_at(double offset, Filter filter) {
  const double x = std::abs(offset);
  if (filter == Filter::Box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::Lanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::Hamming) return sinc(x) * (0.54 + 0.46 * std::cos(x * std::numbers::pi));
  if (filter == Filter::Bilinear) return 1 - x;
  // Keys' cubic, with a = -0.5.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

/// The source pixels that make one new one.
struct Taps {
  int64_t first;
  std::vector<std::int32_t> weights;
};

Taps taps_at(int64_t position, int64_t old_size, int64_t new_size, Filter filter) {
  const double step = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double centre = (static_cast<double>(position) + 0.5) * step;
  if (filter == Filter::Nearest || old_size == new_size)
    return {std::min(static_cast<int64_t>(centre), old_size - 1), {2 * kHalf}};
  // Shrinking widens the filter, which is what antialiases.
  const double stretch = std::max(step, 1.0);
  const double radius = radius_of(filter) * stretch;
  Taps taps{std::max<int64_t>(std::llround(centre - radius), 0), {}};
  std::vector<double> weights;
  for (int64_t i = taps.first; i < std::min<int64_t>(std::llround(centre + radius), old_size); ++i)
    weights.push_back(weight_at((static_cast<double>(i) - centre + 0.5) / stretch, filter));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights)
    taps.weights.push_back(total == 0 ? 0 : std::lround(weight / total * 2 * kHalf));
  return taps;
}

std::vector<Taps> taps_along(int64_t old_size, Extent extent, Filter filter) {
  std::vector<Taps> all;
  for (int64_t i = 0; i < extent.count; ++i)
    all.push_back(taps_at(extent.first + i, old_size, extent.size, filter));
  return all;
}

template <int Channels>
void scale_row(const Byte* from, const std::vector<Taps>& columns, Byte* to) {
  for (const Taps& taps : columns) {
    const Byte* pixel = from + taps.first * Channels;
    std::array<std::int32_t, Channels> sums{};
    for (const std::int32_t weight : taps.weights) {
#pragma GCC unroll 3
      for (std::int32_t& sum : sums) sum += *pixel++ * weight;
    }
    for (const std::int32_t sum : sums) *to++ = to_byte(sum + kHalf);
  }
}

}  // namespace

Tensor scale_and_crop(const Tensor& pixels, Extent down, Extent across, Filter filter) {
  const int64_t height = pixels.shape()[0];
  const int64_t width = pixels.shape()[1];
  const int64_t channels = pixels.shape()[2];
  if (down.size == height && down.count == height && across.size == width && across.count == width)
    return pixels;
  Tensor result = new_picture(down.count, across.count, channels);
  const std::vector<Taps> rows = taps_along(height, down, filter);
  const std::vector<Taps> columns = taps_along(width, across, filter);

  // Across first, and rounded to bytes in between, as in Pillow.
  const int64_t top = rows.front().first;
  const int64_t bottom = rows.back().first + std::ssize(rows.back().weights);
  const int64_t length = across.count * channels;
  Tensor narrowed = new_picture(bottom - top, across.count, channels);
  const auto scale = channels == 1 ? scale_row<1> : scale_row<3>;
  for (int64_t y = top; y < bottom; ++y)
    scale(raw<Byte>(pixels) + y * width * channels, columns,
          raw<Byte>(narrowed) + (y - top) * length);

  Byte* to = raw<Byte>(result);
  std::vector<std::int32_t> sums;
  for (const Taps& taps : rows) {
    sums.assign(length, kHalf);
    const Byte* from = raw<Byte>(narrowed) + (taps.first - top) * length;
    for (const std::int32_t weight : taps.weights) {
      for (std::int32_t& sum : sums) sum += *from++ * weight;
    }
    to = std::ranges::transform(sums, to, to_byte).out;
  }
  return result;
}

}  // namespace onnxkit
