#include "lowering/channels_last.hpp"

#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/window.hpp"

namespace onnxkit {

Ints to_channels_last(int64_t rank) {
  Ints order = all_axes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints to_channels_first(int64_t rank) {
  Ints order = all_axes(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

void for_each_layer(Lowering& lowering, ChannelsLast::Layer layer, FunctionRef<void(Node&)> visit) {
  lowering.for_each_node([&](Node& node) {
    const auto* waiting = kernel_of<ChannelsLast>(node);
    if (waiting != nullptr && waiting->layer == layer) visit(node);
  });
}

void infer_channels_last(Inference& in, FunctionRef<Dims(const Dims&)> rule) {
  const Dims result = rule(permuted(in.shape(0), to_channels_first(in.rank(0))));
  in.set_shape(0, permuted(result, to_channels_last(in.rank(0))));
}

std::span<const int64_t> spatial_sizes(const Tensor& image) {
  return std::span(image.shape()).subspan(1, image.rank() - 2);
}

void infer_pool(Inference& in, const Node& node) {
  infer_channels_last(in, [&](const Dims& x) {
    Dims shape = window_output(node, spatial_part(x), to_dims(node.integers("kernel_shape")));
    shape.insert(shape.begin(), {x[0], x[1]});
    return shape;
  });
}

Window pool_window(const Call& call, const Node& node) {
  Window window = window_of(node, spatial_sizes(call.in(0)), node.integers("kernel_shape"));
  require(window.always_meets_input(), "a window lies wholly in the padding");
  return window;
}

void point_at(const Call& call, ImageLayer& layer) {
  layer.x = raw<float>(call.in(0));
  layer.y = raw<float>(call.out());
  layer.bias = floats_or_null(call, 1);
  layer.residual = floats_or_null(call, 2);
}

ImageLayer layer_of(const Call& call, Window window, Unary activation) {
  return {.batch = call.in(0).shape()[0],
          .input_channels = call.in(0).shape().back(),
          .output_channels = call.out().shape().back(),
          .window = std::move(window),
          .activation = activation};
}

}  // namespace onnxkit
