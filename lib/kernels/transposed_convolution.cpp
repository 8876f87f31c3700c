#include "kernels/transposed_convolution.hpp"

#include <numeric>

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

void add_shares(const ImageLayer& layer, const float* shares, std::span<const int64_t> offsets,
                int64_t at) {
  for_each_vector(layer.output_channels, [&](int64_t i, int64_t count) {
    Vector sum = layer.bias != nullptr ? load(layer.bias + i, count) : splat(0);
    for (const int64_t offset : offsets) sum = sum + load(shares + offset + i, count);
    if (layer.residual != nullptr) sum = sum + load(layer.residual + at + i, count);
    store(sum, layer.y + at + i, count);
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(add_shares);

Panels TransposedConvolution::pack_filters(const Tensor& weight) {
  const AxisSplit split = split_at(weight.shape(), 1);
  const Tensor by_tap =
      transposed(weight.reshaped({split.outer, split.size, split.inner}), {0, 2, 1});
  return pack(by_tap.reshaped({split.outer, split.inner * split.size}),
              {ColumnAxis::Last, Encoding::Float32});
}

TransposedConvolution::TransposedConvolution(ImageLayer layer, Panels filters)
    : layer_(std::move(layer)),
      filters_(std::move(filters)),
      starts_(layer_.window.input_size() + 1) {
  const int64_t pixels = layer_.window.output_size();
  Ints targets(checked_multiply(layer_.window.taps(), pixels));
  if (pixels > 0) layer_.window.locate(0, pixels, targets.data());
  for (const int64_t target : targets) starts_[target + 1] += target != Window::kOutside ? 1 : 0;
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  offsets_.resize(starts_.back());
  Ints next = starts_;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] != Window::kOutside)
      offsets_[next[targets[i]]++] =
          i % pixels * filters_.columns + i / pixels * layer_.output_channels;
  }
}

void TransposedConvolution::sum_shares(const float* shares, int64_t image, int64_t pixel) const {
  const int64_t at = (image * (std::ssize(starts_) - 1) + pixel) * layer_.output_channels;
  HWY_DYNAMIC_DISPATCH(add_shares)(
      layer_, shares, {offsets_.data() + starts_[pixel], offsets_.data() + starts_[pixel + 1]}, at);
  if (layer_.activation != Unary{})
    layer_.activation.apply(layer_.y + at, layer_.y + at, layer_.output_channels);
}

void TransposedConvolution::run(ThreadPool& pool) const {
  thread_local Scratch scratch;
  const int64_t pixels = layer_.window.output_size();
  float* shares = scratch.floats(checked_multiply(pixels, filters_.columns));
  for (int64_t image = 0; image < layer_.batch; ++image) {
    multiply({pixels, layer_.x + image * pixels * filters_.depth, filters_.depth, filters_, shares,
              filters_.columns},
             pool);
    pool.split(layer_.window.input_size(), 2 * layer_.output_channels,
               [&](int64_t first, int64_t last) {
                 for (int64_t pixel = first; pixel < last; ++pixel)
                   sum_shares(shares, image, pixel);
               });
  }
}

}  // namespace onnxkit
#endif
