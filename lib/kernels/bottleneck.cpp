// A thread works down its part of an image. It expands only the rows that the next windows lack,
// into a ring that stays in its cache, and projects each band of results at once:
//
//     x  --expand-->  ring of a few rows  --depthwise-->  band  --project-->  y
//
// An image that is very narrow, or hardly taller than the ring, goes through each layer whole.
#include "kernels/bottleneck.hpp"

#include "kernels/channelwise.hpp"
#include "kernels/depthwise.hpp"
#include "kernels/scratch.hpp"

namespace onnxkit {
namespace {

/// Eight tiles of a product, over which to spread the cost of fetching its filters.
constexpr int64_t kPixelsInBand = 48;
/// Two tiles of a product.
constexpr int64_t kNarrowestRow = 12;
/// Small images go together, as long as what lies between the layers is under 2 MiB.
constexpr int64_t kFloatsInSlice = 1 << 19;

/// Expands `count` pixels of the input from `first` on.
void expand(const Bottleneck& block, int64_t first, int64_t count, float* to, ThreadPool& pool) {
  ImageLayer layer = block.expand.layer;
  layer.batch = count;
  layer.x = block.depthwise.x + first * layer.input_channels;
  layer.y = to;
  convolve(layer, {block.expand.filters, 1}, pool);
}

/// Gives `count` pixels of the output from `first` on.
void project(const Bottleneck& block, const float* from, int64_t first, int64_t count,
             ThreadPool& pool) {
  ImageLayer layer = block.project.layer;
  layer.batch = count;
  layer.x = from;
  layer.y = block.depthwise.y + first * layer.output_channels;
  if (layer.residual != nullptr) layer.residual += first * layer.output_channels;
  convolve(layer, {block.project.filters, 1}, pool);
}

int64_t rows_in_band(const Window& window) {
  // The depthwise layer takes two rows at a time.
  return round_up(ceil_div(kPixelsInBand, window.axes[1].output), 2);
}

/// One band, from `row` on. `follows` means that the ring is as the band before has left it.
void convolve_band(const Bottleneck& block, int64_t image, int64_t row, bool follows) {
  thread_local Scratch for_ring;
  thread_local Scratch for_band;
  const ImageLayer& layer = block.depthwise;
  const WindowAxis& down = layer.window.axes[0];
  const int64_t channels = layer.input_channels;
  const int64_t input_width = layer.window.axes[1].input;
  const int64_t width = layer.window.axes[1].output;
  const int64_t height = rows_in_band(layer.window);
  const int64_t end = std::min(row + height, down.output);
  const bool expands = block.expand.filters != nullptr;
  const bool projects = block.project.filters != nullptr;
  const int64_t held = expands ? down.extent(height) : down.input;
  float* ring = for_ring.floats(expands ? held * input_width * channels : 0);
  float* band = for_band.floats(projects ? height * width * channels : 0);
  const auto needed_before = [&](int64_t output) {
    return std::clamp<int64_t>(down.source(output - 1, down.kernel - 1) + 1, 0, down.input);
  };
  // Row by row, so that the tiles, and with them the last bits, are the same on any thread.
  for (int64_t next = std::max(down.source(row, 0), follows ? needed_before(row) : 0);
       expands && next < needed_before(end); ++next) {
    expand(block, (image * down.input + next) * input_width, input_width,
           ring + next % held * input_width * channels, ThreadPool::serial());
  }
  const int64_t pixel = (image * down.output + row) * width;
  slide_rows(layer, raw<float>(*block.weights),
             {.first = row,
              .last = end,
              .x = expands ? ring : layer.x + image * down.input * input_width * channels,
              .held = held,
              .y = projects ? band : layer.y + pixel * channels});
  if (projects) project(block, band, pixel, (end - row) * width, ThreadPool::serial());
}

void convolve_whole(const Bottleneck& block, ThreadPool& pool) {
  thread_local Scratch for_expanded;
  thread_local Scratch for_filtered;
  // Assigning to it reuses the memory of its window.
  thread_local ImageLayer slice;
  const ImageLayer& layer = block.depthwise;
  const int64_t channels = layer.input_channels;
  const int64_t inputs = layer.window.input_size();
  const int64_t outputs = layer.window.output_size();
  const int64_t most = std::max<int64_t>(kFloatsInSlice / ((inputs + outputs) * channels), 1);
  slice = layer;
  for (int64_t image = 0; image < layer.batch; image += most) {
    slice.batch = std::min(most, layer.batch - image);
    if (block.expand.filters != nullptr) {
      float* expanded = for_expanded.floats(slice.batch * inputs * channels);
      expand(block, image * inputs, slice.batch * inputs, expanded, pool);
      slice.x = expanded;
    } else {
      slice.x = layer.x + image * inputs * channels;
    }
    const bool projects = block.project.filters != nullptr;
    slice.y = projects ? for_filtered.floats(slice.batch * outputs * channels)
                       : layer.y + image * outputs * channels;
    depthwise_convolution(slice, *block.weights, pool);
    if (projects) project(block, slice.y, image * outputs, slice.batch * outputs, pool);
  }
}

}  // namespace

void convolve(const Bottleneck& block, ThreadPool& pool) {
  const ImageLayer& layer = block.depthwise;
  if (layer.batch * layer.window.output_size() == 0) return;
  const WindowAxis& down = layer.window.axes[0];
  const bool by_images = layer.batch % pool.size() == 0 || layer.batch >= int64_t{4} * pool.size();
  const int64_t parts = by_images ? 1 : pool.size();
  const int64_t height = rows_in_band(layer.window);
  // Threads that share an image both expand the rows between their parts.
  if (!slides(layer.window) || layer.window.axes[1].input < kNarrowestRow ||
      down.input < 3 * parts * down.extent(height))
    return convolve_whole(block, pool);
  const int64_t bands = ceil_div(down.output, height);
  pool.run_in_series(layer.batch * bands, [&](int64_t task, bool follows) {
    convolve_band(block, task / bands, task % bands * height, follows && task % bands > 0);
  });
}

}  // namespace onnxkit
