// A tile is 4x4 outputs, which read 6x6 pixels. Tiles go through three steps, some thirty at a
// time:
//
//     gather_tile                  36 + 1 products                 finish_tile
//     6x6 pixels  ->  [point][tile][channel]  ->  [point][tile][filter]  ->  4x4 outputs
//
// The 37th product gives the tile's scale for each filter, to which its rounding error is
// proportional:
//
//     scale = sqrt(sum over channels of (largest of the 36 pixels * largest of the 9 taps)^2)
//
// An output is about half its scale if all windows of the tile are alike. One that is far smaller
// has either terms that cancel, or a window that is faint beside the tile's largest values. Only
// the second does harm, but to tell them apart costs as much as to do the output directly.
#include "kernels/winograd.hpp"

#include <optional>

#include "kernels/encoding.hpp"
#include "kernels/pack.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"

#ifndef ONNXKIT_WINOGRAD_ONCE
#define ONNXKIT_WINOGRAD_ONCE
namespace onnxkit {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kPoints = 36;
constexpr int64_t kTilePixels = 16;

/// An output below this share of its scale is faint. By chance, about one in fifteen is.
constexpr float kFaint = 0x1p-4F;
/// So if more than this share of a pixel's outputs are, it is the window, and the tile is redone.
constexpr double kMostFaint = 0.375;
/// Below this share, an output is redone on its own. Errors are some 2^-20 of the scale, so what
/// should be zero is always caught. One output in a thousand is this small by chance, and these
/// take 1% of ResNet-50's time.
constexpr float kFloor = 0x1p-10F;
/// A filter whose weight lies in less than this share of its taps may see a faint window where the
/// others do not, and so has kFaint as its floor. Taps of a normal distribution count as 0.64.
constexpr double kNarrowFilter = 0.25;
/// Sizes other than zero count as at least this, so that a product of two squares is a normal
/// float.
constexpr float kLeastSize = 0x1p-30F;

/// The outputs of a tile that lie within the image.
struct Tile {
  int64_t image, top, left, rows, columns;
};

}  // namespace
}  // namespace onnxkit
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

// The polynomials are sampled at 0, +-kA, +-kB and infinity. These two are exact in binary, and
// lose less to rounding than the usual 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

using Six = std::array<Vector, 6>;

HWY_INLINE Vector fma(float factor, Vector x, Vector added) {
  return hn::MulAdd(splat(factor), x, added);
}

HWY_INLINE Six transform_input(const Six& d) {
  const Vector even_a = fma(-kB2, d[2], d[4]);
  const Vector odd_a = fma(-kB2, d[1], d[3]);
  const Vector even_b = fma(-kA2, d[2], d[4]);
  const Vector odd_b = fma(-kA2, d[1], d[3]);
  return {fma(kA2 * kB2, d[0], fma(-kA2 - kB2, d[2], d[4])),
          fma(kA, odd_a, even_a),
          fma(-kA, odd_a, even_a),
          fma(kB, odd_b, even_b),
          fma(-kB, odd_b, even_b),
          fma(kA2 * kB2, d[1], fma(-kA2 - kB2, d[3], d[5]))};
}

HWY_INLINE Six transform_filter(Vector g0, Vector g1, Vector g2) {
  const auto at = [&](float point, float norm) {
    return fma(point, fma(point, g2, g1), g0) / splat(norm);
  };
  constexpr float kNormA = 2 * kA2 * (kA2 - kB2);
  constexpr float kNormB = 2 * kB2 * (kB2 - kA2);
  return {at(0, kA2 * kB2), at(kA, kNormA), at(-kA, kNormA), at(kB, kNormB), at(-kB, kNormB), g2};
}

HWY_INLINE std::array<Vector, 4> transform_output(const Six& m) {
  const Vector sum_a = m[1] + m[2];
  const Vector sum_b = m[3] + m[4];
  const Vector gap_a = (m[1] - m[2]) * splat(kA);
  const Vector gap_b = (m[3] - m[4]) * splat(kB);
  return {m[0] + sum_a + sum_b, gap_a + gap_b, fma(kA2, sum_a, sum_b * splat(kB2)),
          fma(kA2, gap_a, fma(kB2, gap_b, m[5]))};
}

void transform_panel(const float* taps, int64_t size, float* out, int64_t out_step) {
  for (int64_t i = 0; i < size; i += kLanes) {
    std::array<Six, 3> rows;
    for (int64_t row = 0; row < 3; ++row) {
      const float* g = taps + 3 * row * size + i;
      rows[row] = transform_filter(load(g), load(g + size), load(g + 2 * size));
    }
    for (int64_t column = 0; column < 6; ++column) {
      const Six u = transform_filter(rows[0][column], rows[1][column], rows[2][column]);
      for (int64_t row = 0; row < 6; ++row) store(u[row], out + (row * 6 + column) * out_step + i);
    }
  }
}

/// The 6x6 pixels that a tile reads, with null for padding.
using Pixels = std::array<const float*, kPoints>;

Pixels pixels_of(const ImageLayer& layer, const Tile& tile) {
  const WindowAxis& down = layer.window.axes[0];
  const WindowAxis& across = layer.window.axes[1];
  Pixels pixels{};
  for (int64_t i = 0; i < 6; ++i) {
    const int64_t row = down.source(tile.top, i);
    for (int64_t j = 0; j < 6 && down.covers(row); ++j) {
      const int64_t column = across.source(tile.left, j);
      const int64_t pixel = (tile.image * down.input + row) * across.input + column;
      if (across.covers(column)) pixels[i * 6 + j] = layer.x + pixel * layer.input_channels;
    }
  }
  return pixels;
}

void gather_tile(const ImageLayer& layer, const Tile& tile, float* out, int64_t out_step) {
  const Pixels pixels = pixels_of(layer, tile);
  for_each_vector(layer.input_channels, [&](int64_t channel, int64_t count) {
    std::array<Six, 6> rows;
    Vector largest = splat(0);
    for (int64_t row = 0; row < 6; ++row) {
      Six d;
      Vector largest_in_row = splat(0);
      for (int64_t i = 0; i < 6; ++i) {
        const float* pixel = pixels[row * 6 + i];
        d[i] = pixel != nullptr ? load(pixel + channel, count) : splat(0);
        largest_in_row = hn::Max(largest_in_row, hn::Abs(d[i]));
      }
      largest = hn::Max(largest, largest_in_row);
      rows[row] = transform_input(d);
    }
    for (int64_t i = 0; i < 6; ++i) {
      const Six v =
          transform_input({rows[0][i], rows[1][i], rows[2][i], rows[3][i], rows[4][i], rows[5][i]});
      for (int64_t row = 0; row < 6; ++row) store(v[row], out + (row * 6 + i) * out_step + channel);
    }
    largest = hn::IfThenElseZero(largest > splat(0), hn::Max(largest, splat(kLeastSize)));
    store(largest * largest, out + kPoints * out_step + channel);
  });
}

/// A tile's outputs before the bias. Each row has a float for each filter.
struct TileSums {
  float* data;
  int64_t step;

  static constexpr int64_t kRows = kTilePixels + 1;

  float* at(int64_t row, int64_t column) const { return data + (row * 4 + column) * step; }
  /// The size below which an output is redone, or 0 if none of that filter's is so small.
  float* floors() const { return data + kTilePixels * step; }
};

/// Returns false if the whole tile must be redone.
bool transform_products(const WinogradFilters& filters, const Tile tile, const float* products,
                        int64_t step, const TileSums sums) {
  std::array<int64_t, kTilePixels> faint_outputs{};
  // Turns to NaN at the first number that is not finite.
  Vector poison = splat(0);
  for_each_vector(filters.points.columns, [&](int64_t filter, int64_t count) {
    const Vector scale = hn::Sqrt(load(products + kPoints * step + filter, count)) *
                         load(filters.largest_taps.data() + filter, count);
    const Vector faint = scale * splat(kFaint);
    std::array<std::array<Vector, 4>, 6> half;
    for (int64_t row = 0; row < 6; ++row) {
      Six m;
      for (int64_t i = 0; i < 6; ++i) m[i] = load(products + (row * 6 + i) * step + filter, count);
      half[row] = transform_output(m);
    }
    Vector smallest = splat(kInfinity);
    poison = fma(0, scale, poison);
    for (int64_t i = 0; i < tile.columns; ++i) {
      const auto y = transform_output(
          {half[0][i], half[1][i], half[2][i], half[3][i], half[4][i], half[5][i]});
      poison = fma(0, (y[0] + y[1]) + (y[2] + y[3]), poison);
      for (int64_t row = 0; row < tile.rows; ++row) {
        store(y[row], sums.at(row, i) + filter);
        faint_outputs[row * 4 + i] += hn::CountTrue(kFloat, hn::Abs(y[row]) < faint);
        smallest = hn::Min(smallest, hn::Abs(y[row]));
      }
    }
    const Vector floor = scale * load(filters.floors.data() + filter, count);
    store(hn::IfThenElseZero(smallest < floor, floor), sums.floors() + filter);
  });
  return hn::AllFalse(kFloat, hn::IsNaN(poison)) &&
         static_cast<double>(std::ranges::max(faint_outputs)) <=
             kMostFaint * static_cast<double>(filters.live);
}

/// The window whose first tap is `pixels[0]`, times one filter.
float direct_output(const float* const* pixels, const float* filter, int64_t channels) {
  Vector total = splat(0);
  for (int64_t tap = 0; tap < kTaps; ++tap) {
    const float* pixel = pixels[tap / 3 * 6 + tap % 3];
    if (pixel == nullptr) continue;
    Vector sum = splat(0);
    for_each_vector(channels, [&](int64_t i, int64_t count) {
      sum = hn::MulAdd(load(pixel + i, count), load(filter + tap * channels + i, count), sum);
    });
    total = total + sum;
  }
  return hn::ReduceSum(kFloat, total);
}

void redo_small_outputs(const ImageLayer& layer, const WinogradFilters& filters, const Tile& tile,
                        const TileSums& sums) {
  const int64_t channels = layer.input_channels;
  std::optional<Pixels> pixels;
  for (int64_t first = 0; first < layer.output_channels; first += kLanes) {
    auto marked = load(sums.floors() + first) > splat(0);
    while (!hn::AllFalse(kFloat, marked)) {
      const int64_t lane = hn::FindKnownFirstTrue(kFloat, marked);
      marked = hn::AndNot(hn::FirstN(kFloat, lane + 1), marked);
      if (!pixels) pixels = pixels_of(layer, tile);
      const int64_t filter = first + lane;
      const float* taps = raw<float>(filters.by_filter) + filter * kTaps * channels;
      for (int64_t row = 0; row < tile.rows; ++row) {
        for (int64_t column = 0; column < tile.columns; ++column) {
          float& sum = sums.at(row, column)[filter];
          if (std::abs(sum) < sums.floors()[filter])
            sum = direct_output(&(*pixels)[row * 6 + column], taps, channels);
        }
      }
    }
  }
}

void redo_tile(const ImageLayer& layer, const PanelView& filters, const Tile& tile,
               const TileSums& sums) {
  thread_local Scratch scratch;
  const int64_t channels = layer.input_channels;
  float* patch = scratch.floats(kPoints * channels);
  float* cell = patch;
  for (const float* pixel : pixels_of(layer, tile)) {
    cell =
        pixel != nullptr ? std::copy_n(pixel, channels, cell) : std::fill_n(cell, channels, 0.0F);
  }
  std::array<int64_t, kTilePixels> windows;
  for (int64_t i = 0; i < kTilePixels; ++i) windows[i] = (i / 4 * 6 + i % 4) * channels;
  const std::array<int64_t, 3> rows_of_taps = {0, 6 * channels, 12 * channels};
  multiply({.rows = 4 * tile.rows,
            .a = patch,
            .b = filters,
            .c = sums.data,
            .c_step = sums.step,
            .row_offsets = windows.data(),
            .segments = rows_of_taps});
}

void store_tile(const ImageLayer& layer, const Tile tile, const TileSums sums) {
  const int64_t height = layer.window.axes[0].output;
  const int64_t width = layer.window.axes[1].output;
  const int64_t channels = layer.output_channels;
  const int64_t origin = ((tile.image * height + tile.top) * width + tile.left) * channels;
  const Unary bounds = layer.activation.clamping();
  const float* bias = layer.bias;
  const float* residual = layer.residual;
  float* y = layer.y;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      const int64_t at = origin + (row * width + column) * channels;
      for_each_vector(channels, [&](int64_t i, int64_t count) {
        Vector sum = load(sums.at(row, column) + i, count);
        if (bias != nullptr) sum = sum + load(bias + i, count);
        if (residual != nullptr) sum = sum + load(residual + at + i, count);
        store(clamp(sum, bounds.alpha, bounds.beta), y + at + i, count);
      });
    }
  }
  if (layer.activation.kind != Unary::Clamp) {
    layer.activation.apply(y + origin, y + origin, tile.columns * channels, tile.rows,
                           width * channels);
  }
}

/// Nothing goes to y until the sums are final, since y may hold the residual.
void finish_tile(const ImageLayer& layer, const WinogradFilters& filters, const Tile& tile,
                 const float* products, int64_t step) {
  thread_local Scratch scratch;
  const int64_t outputs = round_up(layer.output_channels, kPanelWidth);
  const TileSums sums{.data = scratch.floats(TileSums::kRows * outputs), .step = outputs};
  if (transform_products(filters, tile, products, step, sums)) {
    const FlushDenormals flush;
    redo_small_outputs(layer, filters, tile, sums);
  } else {
    redo_tile(layer, filters.direct, tile, sums);
  }
  store_tile(layer, tile, sums);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(transform_panel);
HWY_EXPORT(gather_tile);
HWY_EXPORT(finish_tile);

/// The points, and the scale.
constexpr int64_t kProducts = kPoints + 1;
/// With fewer, the transforms take longer than the multiplications that they save.
constexpr int64_t kFewestChannels = 16;

int64_t tiles_of(const ImageLayer& layer) {
  return layer.batch * ceil_div(layer.window.axes[0].output, 4) *
         ceil_div(layer.window.axes[1].output, 4);
}

Tile tile_at(const ImageLayer& layer, int64_t index) {
  const int64_t height = layer.window.axes[0].output;
  const int64_t width = layer.window.axes[1].output;
  const int64_t down = ceil_div(height, 4);
  const int64_t across = ceil_div(width, 4);
  const int64_t top = index / across % down * 4;
  const int64_t left = index % across * 4;
  return {.image = index / across / down,
          .top = top,
          .left = left,
          .rows = std::min<int64_t>(4, height - top),
          .columns = std::min<int64_t>(4, width - left)};
}

void convolve_tiles(const ImageLayer& layer, const WinogradFilters& filters, int64_t first,
                    int64_t count, ThreadPool& pool) {
  thread_local Scratch scratch;
  const int64_t inputs = round_up(layer.input_channels, kPanelWidth);
  const int64_t outputs = round_up(layer.output_channels, kPanelWidth);
  // One more cache line keeps the matrices out of each other's cache sets.
  const int64_t point_step = count * inputs + kPanelWidth;
  const int64_t product_step = count * outputs + kPanelWidth;
  float* points = scratch.floats(kProducts * (point_step + product_step));
  float* products = points + kProducts * point_step;
  pool.run(count, [&](int64_t i) {
    HWY_DYNAMIC_DISPATCH(gather_tile)(layer, tile_at(layer, first + i), points + i * inputs,
                                      point_step);
  });
  pool.run(kProducts, [&](int64_t point) {
    PanelView matrix = filters.points;
    matrix.data = matrix.at(point * matrix.panels());
    multiply({.rows = count,
              .a = points + point * point_step,
              .a_step = inputs,
              .b = matrix,
              .c = products + point * product_step,
              .c_step = outputs,
              .more_follows = point + 1 < kProducts});
  });
  pool.run(count, [&](int64_t i) {
    HWY_DYNAMIC_DISPATCH(finish_tile)(layer, filters, tile_at(layer, first + i),
                                      products + i * outputs, product_step);
  });
}

/// Adds a filter's largest tap and floor to `result`, and writes its column of the 37th matrix.
void measure_filter(std::span<const float> taps, float* column, WinogradFilters& result) {
  const int64_t channels = std::ssize(taps) / kTaps;
  float largest = 0;
  double sum = 0;
  double squares = 0;
  for (const float tap : taps) {
    largest = std::max(largest, std::abs(tap));
    sum += std::abs(tap);
    squares += double{tap} * tap;
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    float size = 0;
    for (int64_t tap = 0; tap < kTaps; ++tap)
      size = std::max(size, std::abs(taps[tap * channels + channel]));
    if (size > 0) size = std::max(size / largest, kLeastSize);
    column[channel * kPanelWidth] = size * size;
  }
  // sum^2 / squares is the number of taps that matter: exactly so if those are of one size.
  const bool is_narrow = sum * sum < kNarrowFilter * static_cast<double>(taps.size()) * squares;
  result.largest_taps.push_back(largest);
  result.floors.push_back(is_narrow ? kFaint : kFloor);
  if (largest > 0) ++result.live;
}

}  // namespace

bool could_suit_winograd(const Shape& filters, std::span<const int64_t> strides,
                         std::span<const int64_t> dilations) {
  const auto is_one = [](int64_t step) { return step == 1; };
  return filters.size() == 4 && filters[2] == 3 && filters[3] == 3 &&
         std::min(filters[0], filters[1]) >= kFewestChannels &&
         std::ranges::all_of(strides, is_one) && std::ranges::all_of(dilations, is_one);
}

bool suits_winograd(const ImageLayer& layer) {
  // With fewer tiles, reading the larger weights takes longer than the multiplications saved.
  constexpr int64_t kFewestTiles = 9;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (layer.window.axes.size() != 2 || !std::ranges::all_of(layer.window.axes, is_plain))
    return false;
  const int64_t tiles = tiles_of(layer);
  const bool half_full = 2 * layer.batch * layer.window.output_size() >= kTilePixels * tiles;
  return std::min(layer.input_channels, layer.output_channels) >= kFewestChannels &&
         tiles >= kFewestTiles && half_full;
}

WinogradFilters winograd_filters(const Panels& filters) {
  const PanelView form{.depth = filters.depth / kTaps, .columns = filters.columns};
  const std::shared_ptr<void> memory = allocate(kProducts * form.byte_size());
  WinogradFilters result{
      .points = {form, memory},
      .direct = filters,
      .by_filter = unpack(filters, {filters.columns, filters.depth}, ColumnAxis::First)};
  result.points.data = memory.get();
  const int64_t panel_size = form.depth * kPanelWidth;
  const int64_t matrix_size = form.panels() * panel_size;
  auto* points = static_cast<float*>(memory.get());
  std::vector<float> taps(kTaps * panel_size);
  for (int64_t panel = 0; panel < form.panels(); ++panel) {
    widen(filters, panel, 0, filters.depth, taps.data());
    HWY_DYNAMIC_DISPATCH(transform_panel)(taps.data(), panel_size, points + panel * panel_size,
                                          matrix_size);
  }
  float* sizes = points + kPoints * matrix_size;
  std::fill_n(sizes, matrix_size, 0.0F);
  for (int64_t filter = 0; filter < form.columns; ++filter) {
    measure_filter(result.by_filter.as<float>().subspan(filter * filters.depth, filters.depth),
                   sizes + filter / kPanelWidth * panel_size + filter % kPanelWidth, result);
  }
  return result;
}

void winograd_convolution(const ImageLayer& layer, const WinogradFilters& filters,
                          ThreadPool& pool) {
  // A group's transforms should stay in the cache, but each group reads all the weights.
  constexpr int64_t kTilesAtOnce = 30;
  const int64_t tiles = tiles_of(layer);
  const int64_t groups =
      tiles < 2 * kTilesAtOnce ? 1 : round_up(ceil_div(tiles, kTilesAtOnce), pool.size());
  pool.run(groups, [&](int64_t group) {
    const int64_t first = tiles * group / groups;
    convolve_tiles(layer, filters, first, tiles * (group + 1) / groups - first, pool);
  });
}

}  // namespace onnxkit
#endif
