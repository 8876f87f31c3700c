#include "support/plain_layer.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/pack.hpp"

namespace onnxkit::test {

void PlainSum::add(double term) {
  value += term;
  size += std::abs(term);
}

PlainSum plain_dot(const float* a, const float* b, int64_t length) {
  PlainSum sum;
  for (int64_t k = 0; k < length; ++k) sum.add(double{a[k]} * b[k]);
  return sum;
}

Tensor noise(Shape shape, unsigned seed) {
  Tensor tensor(DType::Float32, std::move(shape));
  std::mt19937 generator(seed);
  for (float& value : tensor.as<float>())
    value = static_cast<float>(generator() >> 8) * 0x1p-23F - 1;
  return tensor;
}

PlainLayer::PlainLayer(const LayerSizes& given) : sizes(given), window{given.axes} {
  for (WindowAxis& axis : window.axes)
    axis.output =
        floor_div(axis.pad_begin + axis.input + axis.pad_end - axis.extent(), axis.stride) + 1;
  int64_t x_pixels = window.input_size();
  int64_t y_pixels = window.output_size();
  Shape filter_shape = {sizes.outputs, sizes.inputs / sizes.groups, window.taps()};
  if (sizes.transposed) {
    std::swap(x_pixels, y_pixels);
    std::swap(filter_shape[0], filter_shape[1]);
  }
  x = noise({sizes.batch, x_pixels, sizes.inputs}, 1);
  filters = noise(filter_shape, 2);
  y = Tensor(DType::Float32, {sizes.batch, y_pixels, sizes.outputs});
  std::ranges::fill(y.as<float>(), NAN);
}

ImageLayer PlainLayer::layer() {
  return {.batch = sizes.batch,
          .input_channels = sizes.inputs,
          .output_channels = sizes.outputs,
          .window = window,
          .x = raw<float>(x),
          .y = raw<float>(y)};
}

std::vector<Panels> PlainLayer::packed_groups() const {
  std::vector<Panels> groups;
  Tensor one(DType::Float32,
             {sizes.outputs / sizes.groups, sizes.inputs / sizes.groups, window.taps()});
  for (int64_t group = 0; group < sizes.groups; ++group) {
    std::copy_n(raw<float>(filters) + group * one.size(), one.size(), raw<float>(one));
    groups.push_back(pack(one, {.axis = ColumnAxis::First, .encoding = Encoding::Float32}));
  }
  return groups;
}

void for_each_tap(const Window& window, FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  const WindowAxis* axes = window.axes.data();
  const int64_t rank = std::ssize(window.axes);
  const auto descend = [&](const auto& self, int64_t depth, int64_t position, int64_t tap,
                           int64_t source) -> void {
    if (depth == rank) return visit(position, tap, source);
    const WindowAxis& axis = axes[depth];
    for (int64_t p = 0; p < axis.output; ++p) {
      for (int64_t t = 0; t < axis.kernel; ++t) {
        const int64_t index = p * axis.stride + t * axis.dilation - axis.pad_begin;
        if (index < 0 || index >= axis.input) continue;
        self(self, depth + 1, position * axis.output + p, tap * axis.kernel + t,
             source * axis.input + index);
      }
    }
  };
  descend(descend, 0, 0, 0, 0);
}

std::vector<PlainSum> PlainLayer::sums() const {
  std::vector<PlainSum> result(y.size());
  const int64_t taps = window.taps();
  const int64_t inputs = sizes.inputs / sizes.groups;
  const int64_t outputs = sizes.outputs / sizes.groups;
  const int64_t filter_step = (sizes.transposed ? 1 : inputs) * taps;
  const int64_t channel_step = (sizes.transposed ? outputs : 1) * taps;
  const auto* weights = raw<float>(filters);
  for (int64_t image = 0; image < sizes.batch; ++image) {
    const auto* from = raw<float>(x) + image * x.shape()[1] * sizes.inputs;
    PlainSum* to = result.data() + image * y.shape()[1] * sizes.outputs;
    for_each_tap(window, [&](int64_t y_pixel, int64_t tap, int64_t x_pixel) {
      if (sizes.transposed) std::swap(y_pixel, x_pixel);
      for (int64_t k = 0; k < sizes.outputs; ++k) {
        PlainSum& sum = to[y_pixel * sizes.outputs + k];
        const float* pixel = from + x_pixel * sizes.inputs + k / outputs * inputs;
        for (int64_t c = 0; c < inputs; ++c)
          sum.add(double{pixel[c]} * weights[k * filter_step + c * channel_step + tap]);
      }
    });
  }
  return result;
}

double worst_error(const Tensor& y, const std::vector<PlainSum>& sums) {
  const auto* actual = raw<float>(y);
  double worst = 0;
  for (const PlainSum& sum : sums) {
    const double value = *actual++;
    if (value == sum.value || (std::isnan(value) && std::isnan(sum.value))) continue;
    const double error = std::abs(value - sum.value) / sum.size;
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

Tensor add_epilogue(ImageLayer& layer, std::vector<PlainSum>& sums) {
  Tensor bias = noise({layer.output_channels}, 3);
  const Tensor residual = noise({std::ssize(sums)}, 4);
  std::copy_n(raw<float>(residual), sums.size(), layer.y);
  layer.bias = raw<float>(bias);
  layer.residual = layer.y;
  layer.activation = {.kind = Unary::LeakyRelu, .alpha = 0.5F};
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    PlainSum& sum = sums[i];
    sum.add(layer.bias[i % layer.output_channels]);
    sum.add(layer.y[i]);
    if (sum.value < 0) sum.value /= 2;
  }
  return bias;
}

}  // namespace onnxkit::test
