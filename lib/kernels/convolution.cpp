#include "kernels/convolution.hpp"

#include <algorithm>

#include "core/strided.hpp"
#include "kernels/scratch.hpp"

namespace onnxkit {
namespace {

/// The offsets of all points of a grid, in row-major order.
Ints grid_offsets(const Shape& sizes, const Strides& strides) {
  Ints offsets;
  offsets.reserve(element_count(sizes));
  Walker(sizes, {strides}).walk([&](const Walker::Run& run) {
    for (int64_t i = 0; i < run.length; ++i) offsets.push_back(run.at(0, i));
  });
  return offsets;
}

}  // namespace

Convolution::Convolution(ImageLayer layer, std::vector<Panels> groups)
    : layer_(std::move(layer)), groups_(std::move(groups)), padded_{layer_.batch} {
  const std::vector<WindowAxis>& axes = layer_.window.axes;
  bool pointwise = true;
  for (const WindowAxis& axis : axes) {
    padded_.push_back(axis.pad_begin + axis.input + axis.pad_end);
    copies_ = copies_ || padded_.back() != axis.input;
    pointwise = pointwise && axis.kernel == 1 && axis.stride == 1;
  }
  if (pointwise && !copies_) return;
  copies_ = copies_ || groups_.size() > 1;
  Strides window_steps = dense_strides(padded_);
  for (int64_t& step : window_steps) step *= layer_.input_channels / std::ssize(groups_);
  Shape windows = {layer_.batch};
  Shape taps;
  Strides tap_steps;
  for (size_t i = 0; i < axes.size(); ++i) {
    windows.push_back(axes[i].output);
    taps.push_back(axes[i].kernel);
    tap_steps.push_back(window_steps[i + 1] * axes[i].dilation);
    window_steps[i + 1] *= axes[i].stride;
  }
  // Neighbouring taps of the last axis are one stretch of memory.
  if (axes.back().dilation == 1) taps.back() = 1;
  window_offsets_ = grid_offsets(windows, window_steps);
  segments_ = grid_offsets(taps, tap_steps);
}

const float* Convolution::padded_input(int64_t group, ThreadPool& pool) const {
  thread_local Scratch scratch;
  const std::vector<WindowAxis>& axes = layer_.window.axes;
  const int64_t pixel_step = layer_.input_channels;
  const int64_t channels = pixel_step / std::ssize(groups_);
  const float* x = layer_.x + group * channels;
  const int64_t pixels = element_count(padded_);
  float* padded = scratch.floats(checked_multiply(pixels, channels));
  const int64_t width = padded_.back();
  // Threads share the pixels and not the rows, since a sound has only one.
  pool.split(pixels, channels, [&](int64_t first, int64_t last) {
    for (int64_t row = first / width; row * width < last; ++row) {
      int64_t source = 0;
      int64_t step = axes.back().input;
      int64_t rest = row;
      bool inside = true;
      for (size_t i = axes.size() - 1; i-- > 0; rest /= padded_[i + 1]) {
        const int64_t index = rest % padded_[i + 1] - axes[i].pad_begin;
        inside = inside && axes[i].covers(index);
        source += index * step;
        step *= axes[i].input;
      }
      source += rest * step;
      const int64_t begin = std::max(first, row * width);
      const int64_t end = std::min(last, (row + 1) * width);
      const int64_t origin = row * width + axes.back().pad_begin;
      const int64_t from = inside ? std::clamp(origin, begin, end) : end;
      const int64_t to = std::clamp(origin + axes.back().input, from, end);
      std::fill(padded + begin * channels, padded + from * channels, 0.0F);
      const int64_t stretch = channels == pixel_step ? to - from : 1;
      for (int64_t at = from; at < to; at += stretch)
        std::copy_n(x + (source + at - origin) * pixel_step, stretch * channels,
                    padded + at * channels);
      std::fill(padded + to * channels, padded + end * channels, 0.0F);
    }
  });
  return padded;
}

void Convolution::run(ThreadPool& pool) const {
  const int64_t groups = std::ssize(groups_);
  pool.run(groups, [&](int64_t group) {
    const int64_t first = group * layer_.output_channels / groups;
    const float* x =
        copies_ ? padded_input(group, pool) : layer_.x + group * layer_.input_channels / groups;
    multiply({layer_.batch * layer_.window.output_size(), x, layer_.input_channels, groups_[group],
              layer_.y + first, layer_.output_channels,
              layer_.bias != nullptr ? layer_.bias + first : nullptr,
              layer_.residual != nullptr ? layer_.residual + first : nullptr, layer_.activation,
              window_offsets_.empty() ? nullptr : window_offsets_.data(), segments_},
             pool);
  });
}

}  // namespace onnxkit
