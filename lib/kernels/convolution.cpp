// The output is cut into bands, each of which is one matrix product. A band is whole along the
// inner axes, has a range of one axis, and a single position of those before it, so its pixels are
// consecutive. A band that needs no padding reads the input itself; any other reads a patch:
//
//     input             output            patch of the band B
//     a b c d           B B B B           0 0 0 0 0 0
//     e f g h           B B B B           0 a b c d 0
//     i j k l           . . . .           0 e f g h 0
//     m n o p           . . . .           0 i j k l 0
#include "kernels/convolution.hpp"

#include <algorithm>
#include <ranges>

#include "kernels/pairs.hpp"
#include "kernels/scratch.hpp"

namespace onnxkit {
namespace {

/// A patch of 256 KiB is still in the second-level cache when the product reads it.
constexpr int64_t kCachedPatch = 1 << 16;
/// Each band reads all the filters, which takes some 200 pixels to repay. Bands that are evened out
/// may halve, so up to this many pixels are worth a larger patch...
constexpr int64_t kPixelsToRepayFilters = 480;
/// ...of up to 4 MiB.
constexpr int64_t kLargestPatch = 1 << 20;
/// Keeps the table of a band's windows to 32 KiB, and leaves bands for all threads.
constexpr int64_t kMostPixels = 4096;

/// One axis of a band. The batch is the first, with a window of one.
struct BandAxis {
  WindowAxis window;
  /// The band's positions in the output.
  int64_t first = 0, count = 1;
  /// Floats between neighbouring windows, and between neighbouring taps, in what the product reads.
  int64_t window_step = 0, tap_step = 0;

  /// A large stride or dilation would leave most of a patch unread. It then holds the taps of each
  /// window in turn, and not a stretch of the input.
  bool is_gathered() const { return window.extent(count) > 2 * count * window.kernel; }
  int64_t cells() const { return is_gathered() ? count * window.kernel : window.extent(count); }
  /// Where a cell of the patch lies in the input.
  int64_t source(int64_t cell) const {
    if (is_gathered()) return window.source(first + cell / window.kernel, cell % window.kernel);
    return window.source(first, 0) + cell;
  }
  bool needs_padding() const {
    return !window.covers(window.source(first, 0)) ||
           !window.covers(window.source(first + count - 1, window.kernel - 1));
  }
};

using Band = std::span<BandAxis>;

WindowAxis axis_of(const ImageLayer& layer, int64_t index) {
  if (index == 0) return {.input = layer.batch, .output = layer.batch};
  return layer.window.axes[index - 1];
}

/// How the output is cut: `axis` into `pieces`, and each axis before it into single positions.
struct Cut {
  int64_t axis, pieces, bands;
};

/// Makes the bands as large as the limits above allow.
Cut cut_of(const ImageLayer& layer, int64_t channels) {
  const int64_t rank = std::ssize(layer.window.axes) + 1;
  const auto fits = [&](int64_t axis, int64_t count) {
    int64_t pixels = 1;
    int64_t floats = channels;
    for (int64_t i = 0; i < rank; ++i) {
      BandAxis part{.window = axis_of(layer, i)};
      if (i >= axis) part.count = i == axis ? count : part.window.output;
      pixels *= part.count;
      floats *= part.cells();
    }
    return pixels <= kMostPixels &&
           floats <= (pixels <= kPixelsToRepayFilters ? kLargestPatch : kCachedPatch);
  };
  int64_t axis = rank - 1;
  while (axis > 0 && fits(axis, axis_of(layer, axis).output)) --axis;
  const int64_t length = axis_of(layer, axis).output;
  int64_t count = 1;
  for (int64_t step = kMostPixels; step > 0; step /= 2) {
    if (count + step <= length && fits(axis, count + step)) count += step;
  }
  const int64_t pieces = ceil_div(length, count);
  int64_t bands = pieces;
  for (int64_t i = 0; i < axis; ++i) bands *= axis_of(layer, i).output;
  return {.axis = axis, .pieces = pieces, .bands = bands};
}

Band band_at(const ImageLayer& layer, const Cut& cut, int64_t index) {
  thread_local Scratch scratch;
  const Band band = scratch.array_of<BandAxis>(std::ssize(layer.window.axes) + 1);
  for (int64_t i = std::ssize(band) - 1; i >= 0; --i) {
    const WindowAxis window = axis_of(layer, i);
    int64_t pieces = i < cut.axis ? window.output : 1;
    if (i == cut.axis) pieces = cut.pieces;
    const int64_t piece = index % pieces;
    const int64_t shortest = window.output / pieces;
    const int64_t longer = window.output % pieces;
    band[i] = {.window = window,
               .first = piece * shortest + std::min(piece, longer),
               .count = shortest + (piece < longer ? 1 : 0)};
    index /= pieces;
  }
  return band;
}

/// The channels of one group, in an image that may have more.
struct GroupInput {
  const float* x;
  int64_t channels, pixel_step;
  /// Whether a patch holds them as pairs.
  bool rounds;

  int64_t cell_width() const { return rounds ? pairs_for(channels) : channels; }
};

/// Sets the band's steps for the input itself, and returns its first window.
const float* read_in_place(const GroupInput& input, Band band) {
  const float* start = input.x;
  int64_t step = input.pixel_step;
  for (BandAxis& axis : std::views::reverse(band)) {
    axis.window_step = axis.window.stride * step;
    axis.tap_step = axis.window.dilation * step;
    start += axis.window.source(axis.first, 0) * step;
    step *= axis.window.input;
  }
  return start;
}

/// Where a row of the patch lies in the input, or null if it is all padding.
const float* source_row(const GroupInput& input, Band band, int64_t row) {
  const float* start = input.x;
  int64_t step = input.pixel_step * band.back().window.input;
  for (auto axis = band.rbegin() + 1; axis != band.rend(); ++axis) {
    const int64_t index = axis->source(row % axis->cells());
    if (!axis->window.covers(index)) return nullptr;
    start += index * step;
    step *= axis->window.input;
    row /= axis->cells();
  }
  return start;
}

void copy_pixels(GroupInput input, const float* from, int64_t count, float* to) {
  const int64_t stretch = input.channels == input.pixel_step ? count : 1;
  if (input.rounds)
    return round_rows(from, stretch * input.channels, count / stretch, input.pixel_step, to);
  for (int64_t pixel = 0; pixel < count; pixel += stretch)
    std::copy_n(from + pixel * input.pixel_step, stretch * input.channels,
                to + pixel * input.channels);
}

/// Fills the cells from `begin` to `end` of the patch's row `to`.
void copy_cells(const GroupInput& input, const BandAxis& axis, const float* from, float* to,
                int64_t begin, int64_t end) {
  const int64_t channels = input.cell_width();
  if (from == nullptr) return std::fill(to + begin * channels, to + end * channels, 0.0F);
  const bool gathered = axis.is_gathered();
  for (int64_t cell = begin; cell < end;) {
    const int64_t index = axis.source(cell);
    if (!axis.window.covers(index)) {
      std::fill_n(to + cell++ * channels, channels, 0.0F);
      continue;
    }
    const int64_t count = gathered ? 1 : std::min(end - cell, axis.window.input - index);
    copy_pixels(input, from + index * input.pixel_step, count, to + cell * channels);
    cell += count;
  }
}

/// Sets the band's steps for a patch, and returns that.
const float* read_from_patch(const GroupInput& input, Band band, ThreadPool& pool) {
  thread_local Scratch scratch;
  int64_t floats = input.cell_width();
  for (BandAxis& axis : std::views::reverse(band)) {
    const bool gathered = axis.is_gathered();
    axis.window_step = (gathered ? axis.window.kernel : axis.window.stride) * floats;
    axis.tap_step = (gathered ? 1 : axis.window.dilation) * floats;
    floats *= axis.cells();
  }
  float* patch = scratch.floats(floats);
  const int64_t width = band.back().cells();
  // Threads share the cells and not the rows, since a sound has only one.
  pool.split(floats / input.cell_width(), input.channels, [&](int64_t first, int64_t last) {
    for (int64_t row = first / width; row * width < last; ++row) {
      copy_cells(input, band.back(), source_row(input, band, row),
                 patch + row * width * input.cell_width(),
                 std::max<int64_t>(first - row * width, 0), std::min(last - row * width, width));
    }
  });
  return patch;
}

/// The offsets of a grid's points in row-major order, which is built from its last axis outwards.
class Grid {
 public:
  Grid(Scratch& scratch, int64_t most) : offsets_(scratch.array_of<int64_t>(most)) {
    offsets_[0] = 0;
  }

  void add_outer_axis(int64_t count, int64_t step) {
    const int64_t inner = size_;
    int64_t* offsets = offsets_.data();
    for (int64_t i = 1; i < count; ++i) {
      for (int64_t j = 0; j < inner; ++j) offsets[i * inner + j] = offsets[j] + i * step;
    }
    size_ *= count;
  }

  std::span<const int64_t> offsets() const { return offsets_.first(size_); }

 private:
  std::span<int64_t> offsets_;
  int64_t size_ = 1;
};

/// The product that gives a group's channels of some consecutive pixels, as yet without its `a`.
Gemm product_for(const ImageLayer& layer, const PanelView& filters, int64_t group,
                 int64_t first_pixel, int64_t pixels) {
  const int64_t channel = group * filters.columns;
  const int64_t at = first_pixel * layer.output_channels + channel;
  return {.rows = pixels,
          .b = filters,
          .c = layer.y + at,
          .c_step = layer.output_channels,
          .bias = layer.bias != nullptr ? layer.bias + channel : nullptr,
          .residual = layer.residual != nullptr ? layer.residual + at : nullptr,
          .activation = layer.activation};
}

void convolve_band(const ImageLayer& layer, std::span<const Panels> groups, int64_t group,
                   Band band, ThreadPool& pool) {
  thread_local Scratch for_windows;
  thread_local Scratch for_segments;
  const int64_t channels = layer.input_channels / std::ssize(groups);
  const GroupInput input{.x = layer.x + group * channels,
                         .channels = channels,
                         .pixel_step = layer.input_channels,
                         .rounds = groups[group].encoding == Encoding::Pairs};
  // A group gets a patch in any case, so that its windows are close together in the cache.
  const bool copies =
      input.rounds || groups.size() > 1 || std::ranges::any_of(band, &BandAxis::needs_padding);
  const float* start = copies ? read_from_patch(input, band, pool) : read_in_place(input, band);

  Grid windows(for_windows, kMostPixels);
  Grid segments(for_segments, layer.window.taps());
  for (auto axis = band.rbegin(); axis != band.rend(); ++axis) {
    windows.add_outer_axis(axis->count, axis->window_step);
    const bool is_one_stretch = axis == band.rbegin() && axis->tap_step == input.cell_width();
    if (!is_one_stretch) segments.add_outer_axis(axis->window.kernel, axis->tap_step);
  }
  int64_t first_pixel = 0;
  for (const BandAxis& axis : band) first_pixel = first_pixel * axis.window.output + axis.first;
  Gemm product =
      product_for(layer, groups[group], group, first_pixel, std::ssize(windows.offsets()));
  product.a = start;
  product.row_offsets = windows.offsets().data();
  product.segments = segments.offsets();
  product.in_pairs = input.rounds;
  if (input.rounds) product.b = as_words(product.b);
  multiply(product, pool);
}

}  // namespace

void convolve(const ImageLayer& layer, std::span<const Panels> groups, ThreadPool& pool,
              const Trade* trade) {
  const int64_t pixels = layer.batch * layer.window.output_size();
  const int64_t group_count = std::ssize(groups);
  if (pixels == 0) return;
  if (std::ranges::all_of(layer.window.axes, &WindowAxis::is_pointwise)) {
    return pool.run(group_count, [&](int64_t group) {
      Gemm product = product_for(layer, groups[group], group, 0, pixels);
      product.a = layer.x + group * groups[group].depth;
      product.a_step = layer.input_channels;
      product.trade = trade;
      multiply(product, pool);
    });
  }
  const Cut cut = cut_of(layer, layer.input_channels / group_count);
  const int64_t tasks = cut.bands * group_count;
  // Threads take whole bands if that keeps them evenly busy, and otherwise share each product.
  const bool by_bands = pool.shares_evenly(tasks);
  ThreadPool& across_bands = by_bands ? pool : ThreadPool::serial();
  ThreadPool& within_band = by_bands ? ThreadPool::serial() : pool;
  across_bands.run(tasks, [&](int64_t task) {
    convolve_band(layer, groups, task % group_count, band_at(layer, cut, task / group_count),
                  within_band);
  });
}

}  // namespace onnxkit
