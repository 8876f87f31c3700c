// A thread works down its part of a large image. It expands only the rows that the next windows
// lack, into a ring that stays in its cache, and projects each band of results at once:
//
//     x  --expand-->  ring of a few rows  --depthwise-->  band  --project-->  y
//
// Of a small image it takes all rows, but only some channels. If those are too few to go round,
// the threads share each layer in turn. The projection then waits until all is filtered, as it also
// must for the means of a squeeze and excitation.
#include "kernels/bottleneck.hpp"

#include <optional>

#include "kernels/channelwise.hpp"
#include "kernels/depthwise.hpp"
#include "kernels/gated_product.hpp"
#include "kernels/pairs.hpp"
#include "kernels/scratch.hpp"

namespace onnxkit {
namespace {

/// Eight tiles of a product, over which to spread the cost of fetching its filters.
constexpr int64_t kPixelsInBand = 48;
/// The expansion of a single row is a product of its own, which needs three tiles to pay.
constexpr int64_t kNarrowestRow = 15;
/// Small images go together, as long as what lies between their layers is under 1 MiB.
constexpr int64_t kFloatsInSlice = 1 << 18;

Gemm product_of(const Bottleneck::Pointwise& layer, const float* x, int64_t pixels, float* y) {
  return {.rows = pixels,
          .a = x,
          .a_step = layer.filters->depth,
          .b = *layer.filters,
          .c = y,
          .c_step = layer.filters->columns,
          .bias = layer.bias,
          .activation = layer.activation};
}

/// Of the input's pixels from `first` on.
Gemm expansion(const Bottleneck& block, int64_t first, int64_t pixels, float* to) {
  return product_of(block.expand, block.depthwise.x + first * block.expand.filters->depth, pixels,
                    to);
}

/// Gives the output's pixels from `first` on.
Gemm projection(const Bottleneck& block, const float* from, int64_t first, int64_t pixels) {
  const int64_t at = first * block.project.filters->columns;
  Gemm product = product_of(block.project, from, pixels, block.depthwise.y + at);
  if (block.residual != nullptr) product.residual = block.residual + at;
  return product;
}

/// Some images, and where the depthwise layer's results for them go.
struct Slice {
  int64_t first, count;
  /// Null if each band is projected at once.
  float* filtered;
  /// Null, or for each band of each image its share of the channels' means.
  float* means;
};

int64_t rows_in_band(const Window& window) {
  // The depthwise layer takes two rows at a time.
  return round_up(ceil_div(kPixelsInBand, window.axes[1].output), 2);
}

int64_t bands_of(const Window& window) {
  return ceil_div(window.axes[0].output, rows_in_band(window));
}

float share_of_a_pixel(const Window& window) {
  return 1 / static_cast<float>(window.output_size());
}

/// `follows` means that the ring is as the band before has left it.
void filter_band(const Bottleneck& block, const Slice& slice, int64_t index, bool follows) {
  thread_local Scratch for_ring;
  thread_local Scratch for_band;
  const ImageLayer& layer = block.depthwise;
  const WindowAxis& down = layer.window.axes[0];
  const int64_t channels = layer.input_channels;
  const int64_t input_width = layer.window.axes[1].input;
  const int64_t width = layer.window.axes[1].output;
  const int64_t height = rows_in_band(layer.window);
  const int64_t image = slice.first + index / bands_of(layer.window);
  const int64_t row = index % bands_of(layer.window) * height;
  const int64_t end = std::min(row + height, down.output);
  const bool expands = block.expand.filters != nullptr;
  const int64_t held = expands ? down.extent(height) : down.input;
  float* ring = for_ring.floats(expands ? held * input_width * channels : 0);
  const auto needed_before = [&](int64_t output) {
    return std::clamp<int64_t>(down.source(output - 1, down.kernel - 1) + 1, 0, down.input);
  };
  // Row by row, so that the tiles, and with them the last bits, are the same on any thread.
  for (int64_t next = std::max(down.source(row, 0), follows && row > 0 ? needed_before(row) : 0);
       expands && next < needed_before(end); ++next) {
    multiply(expansion(block, (image * down.input + next) * input_width, input_width,
                       ring + next % held * input_width * channels));
  }
  const int64_t pixels = (end - row) * width;
  float* band =
      slice.filtered == nullptr
          ? for_band.floats(height * width * channels)
          : slice.filtered + ((image - slice.first) * down.output + row) * width * channels;
  slide_rows(layer, raw<float>(*block.weights),
             {.first = row,
              .last = end,
              .x = expands ? ring : layer.x + image * down.input * input_width * channels,
              .held = held,
              .y = band,
              .channels = channels});
  if (slice.means != nullptr)
    sum_rows(band, pixels, channels, channels, share_of_a_pixel(layer.window),
             slice.means + index * channels);
  if (slice.filtered == nullptr)
    multiply(projection(block, band, (image * down.output + row) * width, pixels));
}

void filter_by_bands(const Bottleneck& block, const Slice& slice, ThreadPool& pool) {
  pool.run_in_series(
      slice.count * bands_of(block.depthwise.window),
      [&](int64_t index, bool follows) { filter_band(block, slice, index, follows); });
}

/// They lie a whole row of channels apart, and so the processor does not foresee them.
void prefetch_taps(const Bottleneck& block, int64_t first, int64_t count) {
  const ImageLayer& layer = block.depthwise;
  const float* weights = raw<float>(*block.weights) + first;
  for (int64_t left = layer.window.taps(); left > 0; --left, weights += layer.input_channels) {
    for (int64_t i = 0; i < count; i += kPanelWidth) __builtin_prefetch(weights + i, 0, 2);
  }
}

/// `count` channels from `first` on. `expanding` is for all channels, and its `c` is not used.
void filter_channels(const Bottleneck& block, const Slice& slice,
                     const std::optional<Gemm>& expanding, int64_t first, int64_t count) {
  thread_local Scratch scratch;
  const ImageLayer& layer = block.depthwise;
  const int64_t channels = layer.input_channels;
  const int64_t inputs = layer.window.input_size();
  const int64_t outputs = layer.window.output_size();
  RowRange rows{.first = 0,
                .last = layer.window.axes[0].output,
                .held = layer.window.axes[0].input,
                .first_channel = first,
                .channels = count,
                .x_step = expanding ? round_up(count, kPanelWidth) : channels};
  prefetch_taps(block, first, count);
  if (expanding) {
    Gemm part = expanding->columns_from(first, count);
    rows.x = part.c = scratch.floats(part.rows * rows.x_step);
    part.c_step = rows.x_step;
    part.more_follows = first + count < channels;
    multiply(part);
  } else {
    rows.x = layer.x + slice.first * inputs * channels + first;
  }
  for (int64_t image = 0; image < slice.count; ++image, rows.x += inputs * rows.x_step) {
    rows.y = slice.filtered + image * outputs * channels;
    slide_rows(layer, raw<float>(*block.weights), rows);
    if (slice.means != nullptr) {
      sum_rows(rows.y + first, outputs, count, channels, share_of_a_pixel(layer.window),
               slice.means + image * channels + first);
    }
  }
}

void filter_by_channels(const Bottleneck& block, const Slice& slice, ThreadPool& pool) {
  const int64_t channels = block.depthwise.input_channels;
  const int64_t inputs = block.depthwise.window.input_size();
  std::optional<Gemm> expanding;
  if (block.expand.filters != nullptr) {
    expanding = expansion(block, slice.first * inputs, slice.count * inputs, slice.filtered);
    if (expanding->b.encoding == Encoding::Pairs)
      expanding = in_words(*expanding, 0, expanding->rows, pool);
  }
  pool.run(ceil_div(channels, kWidestTile), [&](int64_t i) {
    const int64_t first = i * kWidestTile;
    filter_channels(block, slice, expanding, first, std::min(kWidestTile, channels - first));
  });
}

void filter_by_layers(const Bottleneck& block, const Slice& slice, ThreadPool& pool) {
  thread_local Scratch scratch;
  // Assigning to it reuses the memory of its window.
  thread_local ImageLayer layer;
  layer = block.depthwise;
  layer.batch = slice.count;
  layer.y = slice.filtered;
  const int64_t channels = layer.input_channels;
  const int64_t inputs = layer.window.input_size();
  if (block.expand.filters != nullptr) {
    float* expanded = scratch.floats(slice.count * inputs * channels);
    multiply(expansion(block, slice.first * inputs, slice.count * inputs, expanded), pool);
    layer.x = expanded;
  } else {
    layer.x += slice.first * inputs * channels;
  }
  depthwise_convolution(layer, *block.weights, pool);
  if (slice.means == nullptr) return;
  add_rows({.outer = slice.count, .size = layer.window.output_size(), .inner = channels},
           share_of_a_pixel(layer.window), slice.filtered, slice.means, pool);
}

/// The factors for each image's channels. `bands` is the number of shares that its means have.
const float* gates_of(const Bottleneck& block, const Slice& slice, int64_t bands,
                      ThreadPool& pool) {
  thread_local Scratch scratch;
  const int64_t channels = block.depthwise.input_channels;
  float* gates = scratch.floats(slice.count * (channels + block.squeeze.filters->columns));
  float* squeezed = gates + slice.count * channels;
  for (int64_t image = 0; image < slice.count; ++image)
    sum_rows(slice.means + image * bands * channels, bands, channels, channels, 1,
             gates + image * channels);
  multiply(product_of(block.squeeze, gates, slice.count, squeezed), pool);
  multiply(product_of(block.excite, squeezed, slice.count, gates), pool);
  return gates;
}

bool suits_bands(const Bottleneck& block, const ThreadPool& pool) {
  const ImageLayer& layer = block.depthwise;
  const WindowAxis& down = layer.window.axes[0];
  if (block.expand.filters == nullptr)
    return layer.batch * bands_of(layer.window) >= int64_t{2} * pool.size();
  // Threads that share an image both expand the rows between their parts.
  const int64_t parts = pool.shares_evenly(layer.batch) ? 1 : pool.size();
  return layer.window.axes[1].input >= kNarrowestRow &&
         down.input >= 3 * parts * down.extent(rows_in_band(layer.window));
}

/// For images that do not suit bands.
auto whole_filter(const Bottleneck& block, const ThreadPool& pool) {
  const int64_t groups = ceil_div(block.depthwise.input_channels, kWidestTile);
  return pool.shares_evenly(groups) ? filter_by_channels : filter_by_layers;
}

}  // namespace

void convolve(const Bottleneck& block, ThreadPool& pool) {
  thread_local Scratch for_filtered;
  thread_local Scratch for_means;
  const ImageLayer& layer = block.depthwise;
  const int64_t channels = layer.input_channels;
  const int64_t outputs = layer.window.output_size();
  if (layer.batch * outputs == 0) return;
  const bool by_bands = suits_bands(block, pool);
  const bool projects = block.project.filters != nullptr;
  const bool gates = block.squeeze.filters != nullptr;
  if (by_bands && !gates)
    return filter_by_bands(
        block, {.first = 0, .count = layer.batch, .filtered = projects ? nullptr : layer.y}, pool);
  const int64_t bands = by_bands ? bands_of(layer.window) : 1;
  const auto filter = by_bands ? filter_by_bands : whole_filter(block, pool);
  const int64_t pixels = std::max(layer.window.input_size(), outputs);
  const int64_t most = std::max<int64_t>(kFloatsInSlice / (pixels * channels), 1);
  for (int64_t image = 0; image < layer.batch; image += most) {
    const int64_t count = std::min(most, layer.batch - image);
    const Slice slice{.first = image,
                      .count = count,
                      .filtered = projects ? for_filtered.floats(count * outputs * channels)
                                           : layer.y + image * outputs * channels,
                      .means = gates ? for_means.floats(count * bands * channels) : nullptr};
    filter(block, slice, pool);
    if (!projects) continue;
    const Gemm product = projection(block, slice.filtered, image * outputs, count * outputs);
    if (gates) {
      multiply_gated(product, slice.filtered,
                     {.factors = gates_of(block, slice, bands, pool), .rows = outputs}, pool);
    } else {
      multiply(product, pool);
    }
  }
}

}  // namespace onnxkit
