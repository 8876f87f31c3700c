// A slice is one position of an image's first axis: a sample of a sound, a row of a picture or a
// plane of a volume. Bands of x pass in order, and y is begun just ahead of them and finished just
// behind, while it is in the cache:
//
//     slices of y:   | finished | open: bands still add to these | not begun |
//
// A band's shares are laid out as [pixel of x, tap, output channel].
#include "kernels/transposed_convolution.hpp"

#include "core/strided.hpp"
#include "kernels/pack.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transposed_convolution.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// y = a + b. The end of a pixel takes scalars, since a load stalls on a masked store next to it.
HWY_INLINE void add_channels(const float* a, const float* b, float* y, int64_t channels) {
  int64_t i = 0;
  for (; i + kLanes <= channels; i += kLanes) store(load(a + i) + load(b + i), y + i);
  for (; i < channels; ++i) y[i] = a[i] + b[i];
}

/// Sets the floats of y from `first` to `last`, which are whole pixels, to bias plus residual.
void begin_pixels(const ImageLayer& layer, int64_t first, int64_t last) {
  const int64_t channels = layer.output_channels;
  if (layer.residual == nullptr) std::fill(layer.y + first, layer.y + last, 0.0F);
  const float* start = layer.residual != nullptr ? layer.residual : layer.y;
  if (layer.bias != nullptr) {
    for (int64_t at = first; at < last; at += channels)
      add_channels(start + at, layer.bias, layer.y + at, channels);
  } else if (start != layer.y) {
    std::copy(start + first, start + last, layer.y + first);
  }
}

/// Adds one tap's shares of `pixels` neighbours in x.
void add_shares(const float* shares, int64_t share_step, float* y, int64_t y_step, int64_t pixels,
                int64_t channels) {
  for (int64_t i = 0; i < pixels; ++i)
    add_channels(y + i * y_step, shares + i * share_step, y + i * y_step, channels);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {
namespace {

HWY_EXPORT(begin_pixels);
HWY_EXPORT(add_shares);

/// Shares of 128 KiB are still in the second-level cache when they are added.
constexpr int64_t kCachedShares = 1 << 15;
/// Each band reads all the filters, which takes this many pixels to repay. That is worth more...
constexpr int64_t kPixelsToRepayFilters = 240;
/// ...up to 4 MiB.
constexpr int64_t kMostShares = 1 << 20;

/// The slices of one image of y that one thread writes.
struct Slab {
  int64_t image, first, last;
};

/// Adds the shares of `count` pixels from `pixel` on, which lie in one row of x.
void add_row(const ImageLayer& layer, const Slab& slab, const float* shares, int64_t pixel,
             int64_t count) {
  const std::vector<WindowAxis>& axes = layer.window.axes;
  const WindowAxis& across = axes.back();
  const int64_t channels = layer.output_channels;
  const int64_t taps = layer.window.taps();
  const int64_t column = pixel % across.output;
  const auto lowest = [&](size_t axis) { return axis == 0 ? slab.first : 0; };
  const auto limit = [&](size_t axis) { return axis == 0 ? slab.last : axes[axis].input; };
  float* image = layer.y + slab.image * layer.window.input_size() * channels;
  for (int64_t outer_tap = 0; outer_tap < taps / across.kernel; ++outer_tap) {
    int64_t row_start = 0;
    int64_t step = across.input;
    bool inside = true;
    int64_t position = pixel / across.output;
    int64_t rest = outer_tap;
    for (size_t i = axes.size() - 1; inside && i-- > 0;) {
      const int64_t index = axes[i].source(position % axes[i].output, rest % axes[i].kernel);
      inside = index >= lowest(i) && index < limit(i);
      if (inside) row_start += index * step;
      step *= axes[i].input;
      position /= axes[i].output;
      rest /= axes[i].kernel;
    }
    // Last tap first: each sum then takes its shares in the order of x, wherever the bands end.
    for (int64_t tap = across.kernel - 1; inside && tap >= 0; --tap) {
      const int64_t origin = across.source(column, tap);
      const int64_t begin =
          std::max<int64_t>(ceil_div(lowest(axes.size() - 1) - origin, across.stride), 0);
      const int64_t end = std::min(ceil_div(limit(axes.size() - 1) - origin, across.stride), count);
      if (begin >= end) continue;
      HWY_DYNAMIC_DISPATCH(add_shares)(
          shares + (begin * taps + outer_tap * across.kernel + tap) * channels, taps * channels,
          image + (row_start + origin + begin * across.stride) * channels, across.stride * channels,
          end - begin, channels);
    }
  }
}

void convolve_slab(const ImageLayer& layer, const PanelView& filters, const Slab& slab,
                   ThreadPool& pool) {
  thread_local Scratch scratch;
  const WindowAxis& down = layer.window.axes.front();
  const int64_t width = layer.window.axes.back().output;
  const int64_t x_slice = layer.window.output_size() / std::max<int64_t>(down.output, 1);
  const int64_t y_slice = layer.window.input_size() / down.input * layer.output_channels;
  const int64_t y_origin = slab.image * down.input * y_slice;
  int64_t begun = slab.first;
  int64_t finished = slab.first;
  const auto begin_up_to = [&](int64_t slice) {
    slice = std::clamp(slice, begun, slab.last);
    HWY_DYNAMIC_DISPATCH(begin_pixels)(layer, y_origin + begun * y_slice,
                                       y_origin + slice * y_slice);
    begun = slice;
  };
  const auto finish_up_to = [&](int64_t slice) {
    slice = std::clamp(slice, finished, begun);
    float* y = layer.y + y_origin + finished * y_slice;
    if (layer.activation != Unary{}) layer.activation.apply(y, y, (slice - finished) * y_slice);
    finished = slice;
  };
  // The first pixel of x whose slice has this tap at or beyond the given slice of y.
  const auto first_to_reach = [&](int64_t slice, int64_t tap) {
    return x_slice *
           std::clamp<int64_t>(ceil_div(slice - down.source(0, tap), down.stride), 0, down.output);
  };
  const int64_t last = first_to_reach(slab.last, 0);
  const int64_t band =
      std::max(kCachedShares / filters.columns,
               std::clamp<int64_t>(kMostShares / filters.columns, 1, kPixelsToRepayFilters));
  const float* x = layer.x + slab.image * layer.window.output_size() * filters.depth;
  for (int64_t first = first_to_reach(slab.first, down.kernel - 1); first < last;) {
    const int64_t end = first + ceil_div(last - first, ceil_div(last - first, band));
    float* shares = scratch.floats((end - first) * filters.columns);
    multiply({.rows = end - first,
              .a = x + first * filters.depth,
              .a_step = filters.depth,
              .b = filters,
              .c = shares,
              .c_step = filters.columns},
             pool);
    begin_up_to(down.source((end - 1) / x_slice, down.kernel - 1) + 1);
    while (first < end) {
      const int64_t count = std::min(end - first, width - first % width);
      add_row(layer, slab, shares, first, count);
      shares += count * filters.columns;
      first += count;
    }
    finish_up_to(down.source(end / x_slice, 0));
  }
  begin_up_to(slab.last);
  finish_up_to(slab.last);
}

}  // namespace

Panels pack_transposed_filters(const Tensor& weight) {
  const AxisSplit split = split_at(weight.shape(), 1);
  const Tensor by_tap =
      transposed(weight.reshaped({split.outer, split.size, split.inner}), {0, 2, 1});
  return pack(by_tap.reshaped({split.outer, split.inner * split.size}),
              {.axis = ColumnAxis::Last, .encoding = Encoding::Float32});
}

void convolve_transposed(const ImageLayer& layer, const PanelView& filters, ThreadPool& pool) {
  if (layer.window.input_size() == 0) return;
  const WindowAxis& down = layer.window.axes.front();
  const int64_t threads = pool.size();
  // Slices of x that reach into two slabs are multiplied for both, which may add a quarter at most.
  // An image too small for that has its products shared instead.
  const int64_t overlap = ceil_div(down.extent(), down.stride) - 1;
  const bool by_images = pool.shares_evenly(layer.batch);
  const bool by_slabs = !by_images && down.output >= threads * std::max<int64_t>(4 * overlap, 1) &&
                        layer.window.output_size() >= threads * kPixelsToRepayFilters;
  const int64_t slabs = by_slabs ? threads : 1;
  ThreadPool& across_slabs = by_images || by_slabs ? pool : ThreadPool::serial();
  ThreadPool& within_slab = by_images || by_slabs ? ThreadPool::serial() : pool;
  across_slabs.run(layer.batch * slabs, [&](int64_t task) {
    const int64_t slab = task % slabs;
    convolve_slab(layer, filters,
                  {.image = task / slabs,
                   .first = down.input * slab / slabs,
                   .last = down.input * (slab + 1) / slabs},
                  within_slab);
  });
}

}  // namespace onnxkit
#endif
