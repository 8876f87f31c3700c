// Kernels for the nodes that `move_channels_last` marked.
#include <mutex>

#include "kernels/channelwise.hpp"
#include "kernels/group_norm.hpp"
#include "kernels/transposed_convolution.hpp"
#include "kernels/winograd.hpp"
#include "lowering/epilogue.hpp"
#include "lowering/lowering.hpp"
#include "lowering/move_channels_last.hpp"
#include "ops/convolution.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

using ShapeRule = std::function<Dims(const Dims& channels_first)>;

/// A node that holds the attributes, for kernels that outlive the original.
std::shared_ptr<const Node> attributes_of(const Node& node) {
  const auto graph = std::make_shared<Graph>();
  Node& copy = graph->add_node(node.op, node.opset, {});
  copy.attributes = node.attributes;
  return {graph, &copy};
}

auto infer_with(const ShapeRule& rule) {
  return [=](Inference& in) {
    in.set_shape(0, permuted(rule(permuted(in.shape(0), to_channels_first(in.rank(0)))),
                             to_channels_last(in.rank(0))));
  };
}

std::span<const int64_t> spatial_sizes(const Tensor& image) {
  return std::span(image.shape()).subspan(1, image.rank() - 2);
}

ImageLayer layer_of(const Call& call, Window window, Unary activation = {}) {
  const Tensor& x = call.in(0);
  return {x.shape()[0],  x.shape().back(),       call.out().shape().back(), std::move(window),
          raw<float>(x), raw<float>(call.out()), floats_or_null(call, 1),   floats_or_null(call, 2),
          activation};
}

using Bind = std::function<Launch(const ImageLayer&, ThreadPool&)>;

/// Whether a Conv keeps the number of channels, and its groups are too narrow for a product.
bool is_depthwise(const Node& conv) {
  const Shape& filters = conv.input(1)->constant->shape();
  const int64_t groups = conv.integer("group", 1);
  return groups > 1 && is_narrow_group(filters[1]) && filters[0] == groups * filters[1] &&
         filters.size() <= 4;
}

Bind depthwise(Lowering& lowering, const Weight& weight) {
  const auto weights = lowering.later([=] { return depthwise_weights(weight.load()); });
  return [=](const ImageLayer& layer, ThreadPool& pool) -> Launch {
    return [=, &pool] { depthwise_convolution(layer, *weights, pool); };
  };
}

Bind grouped(Lowering& lowering, const Weight& weight, int64_t groups) {
  const auto packed = lowering.later([=] {
    Tensor all = weight.load();
    Shape shape = all.shape();
    shape[0] /= groups;
    std::vector<Panels> result;
    for (int64_t group = 0; group < groups; ++group) {
      const Tensor filters(DType::Float32, shape, raw<float>(all) + group * all.size() / groups);
      result.push_back(pack(filters, {ColumnAxis::First, Encoding::Float32}));
    }
    return result;
  });
  return [=](const ImageLayer& layer, ThreadPool& pool) -> Launch {
    return [=, &pool] { convolve(layer, *packed, pool); };
  };
}

Bind dense(Lowering& lowering, const Weight& weight) {
  struct Transformed {
    std::once_flag once;
    WinogradFilters weights;
  };
  return [panels = lowering.panels(weight, ColumnAxis::First),
          transformed = std::make_shared<Transformed>(),
          repeated = lowering.repeated](const ImageLayer& layer, ThreadPool& pool) -> Launch {
    // Compact weights are meant to stay compact.
    if (!repeated || panels->encoding != Encoding::Float32 || !suits_winograd(layer)) {
      return [=, &pool] { convolve(layer, {&*panels, 1}, pool); };
    }
    std::call_once(transformed->once, [&] { transformed->weights = winograd_filters(*panels); });
    return [=, &pool] { winograd_convolution(layer, transformed->weights, pool); };
  };
}

Bind transposing(Lowering& lowering, const Weight& weight) {
  const auto panels = lowering.later([=] { return pack_transposed_filters(weight.load()); });
  return [=](const ImageLayer& layer, ThreadPool& pool) -> Launch {
    return [=, &pool] { convolve_transposed(layer, *panels, pool); };
  };
}

Bind kernel_for(Lowering& lowering, const Node& node) {
  const Weight& weight = *node.input(1)->constant;
  if (node.op == "ConvTranspose") return transposing(lowering, weight);
  if (is_depthwise(node)) return depthwise(lowering, weight);
  return node.integer("group", 1) > 1 ? grouped(lowering, weight, node.integer("group"))
                                      : dense(lowering, weight);
}

void lower_convolution(Lowering& lowering, Node& node) {
  const bool transposes = node.op == "ConvTranspose";
  const auto settings = attributes_of(node);
  const Shape filters = node.input(1)->constant->shape();
  const Tail tail = Tail::after(node, node.input(2), transposes || !is_depthwise(node));
  const auto shape_of = [=](const Dims& x) {
    return (transposes ? transposed_convolution_shape : convolution_shape)(*settings, x,
                                                                           to_dims(filters));
  };
  const auto prepare = [=, bind = kernel_for(lowering, node),
                        activation = tail.activation](const Call& call) {
    const Window window = (transposes ? transposed_window_of : window_of)(
        *settings, spatial_sizes(call.in(0)), std::span(filters).subspan(2));
    return bind(layer_of(call, window, activation), call.context.engine.pool());
  };
  const auto macs = [=](const Inference& in) {
    return product(transposes ? in.shape(0) : *in.outputs[0].type.shape) *
           (element_count(filters) / filters[0]);
  };
  const bool is_lone_channel = !transposes && is_depthwise(node) && filters[1] == 1;
  tail.replace(node, add_kernel(*tail.end, is_lone_channel ? "Conv (depthwise)" : node.op,
                                {node.input(0), tail.bias, tail.residual},
                                {.infer = infer_with(shape_of), .macs = macs, .prepare = prepare}));
}

void lower_pool(Node& node) {
  const auto settings = attributes_of(node);
  const Ints kernel = node.integers("kernel_shape");
  const auto shape_of = [=](const Dims& x) {
    Dims shape = window_output(*settings, spatial_part(x), to_dims(kernel));
    shape.insert(shape.begin(), {x[0], x[1]});
    return shape;
  };
  const auto prepare =
      [=, pool_with = node.op == "MaxPool" ? max_pool : average_pool](const Call& call) -> Launch {
    const Window window = window_of(*settings, spatial_sizes(call.in(0)), kernel);
    require(window.always_meets_input(), "a window lies wholly in the padding");
    const ImageLayer layer = layer_of(call, window);
    ThreadPool& pool = call.context.engine.pool();
    return [=, &pool] { pool_with(layer, pool); };
  };
  replace_node(node, add_kernel(node, node.op, {node.input(0)},
                                {.infer = infer_with(shape_of), .prepare = prepare}));
}

void lower_global_pool(Node& node) {
  const auto shape_of = [](Dims x) {
    std::fill(x.begin() + 2, x.end(), 1);
    return x;
  };
  const auto evaluate = [](const Call& call) {
    const AxisSplit split = split_at(call.in(0).shape(), 1, call.in(0).rank() - 1);
    add_rows(split, 1 / static_cast<float>(split.size), raw<float>(call.in(0)),
             raw<float>(call.out()), call.context.engine.pool());
  };
  replace_node(node, add_kernel(node, node.op, {node.input(0)},
                                {.infer = infer_with(shape_of), .evaluate = evaluate}));
}

void lower_group_norm(Node& node) {
  const Tail tail = Tail::after(node, node.input(2), false);
  const auto infer = [groups = node.integer("num_groups", 1)](Inference& in) {
    const Dim channels = in.shape(0).back();
    require(!differ(floor_mod(channels, groups), 0), "{} channels do not form {} groups", channels,
            groups);
    in.expect_shape(1, {channels});
    in.expect_shape(2, {channels});
    in.set_shape(0, in.shape(0));
  };
  const auto evaluate = [settings = attributes_of(node),
                         activation = tail.activation](const Call& call) {
    const Tensor& x = call.in(0);
    normalise_groups(
        {split_at(x.shape(), 1, x.rank() - 1), settings->integer("num_groups", x.shape().back()),
         raw<float>(x), raw<float>(call.out()), raw<float>(call.in(1)), raw<float>(call.in(2)),
         settings->real("epsilon", 1e-5F), activation},
        call.context.engine.pool());
  };
  tail.replace(
      node, add_kernel(*tail.end, node.op, node.inputs(), {.infer = infer, .evaluate = evaluate}));
}

}  // namespace

void lower_images(Lowering& lowering) {
  lowering.for_each_node([&](Node& node) {
    if (!node.op.starts_with(kChannelsLast)) return;
    node.op.erase(0, kChannelsLast.size());
    if (node.op.starts_with("Conv")) return lower_convolution(lowering, node);
    if (node.op.ends_with("Normalization")) return lower_group_norm(node);
    node.op == "GlobalAveragePool" ? lower_global_pool(node) : lower_pool(node);
  });
}

}  // namespace onnxkit
