// Pooling with the channels last.
#include <cmath>

#include "kernels/channelwise.hpp"
#include "lowering/channels_last.hpp"

namespace onnxkit {
namespace {

struct Pool {
  std::shared_ptr<const Node> node;

  bool takes_largest() const { return node->op == "MaxPool"; }
  std::string name() const { return takes_largest() ? "Pool<max>" : "Pool<mean>"; }

  void infer(Inference& in) const { infer_pool(in, *node); }

  Launch prepare(const Call& call) const {
    return [call, layer = layer_of(call, pool_window(call, *node)),
            pool_with = takes_largest() ? max_pool : average_pool]() mutable {
      point_at(call, layer);
      pool_with(layer, call.context.engine.pool());
    };
  }
};

struct GlobalAverage {
  static std::string name() { return "Pool<global mean>"; }

  static void infer(Inference& in) {
    Dims shape = in.shape(0);
    std::fill(shape.begin() + 1, shape.end() - 1, 1);
    in.set_shape(0, shape);
  }

  static void evaluate(const Call& call) {
    const AxisSplit split = split_at(call.in(0).shape(), 1, call.in(0).rank() - 1);
    if (split.size == 0) {
      std::ranges::fill(call.out().as<float>(), NAN);
      return;
    }
    add_rows(split, 1 / static_cast<float>(split.size), raw<float>(call.in(0)),
             raw<float>(call.out()), call.context.engine.pool());
  }
};

}  // namespace

void lower_pooling(Lowering& lowering) {
  for_each_layer(lowering, ChannelsLast::Pool, [](Node& node) {
    replace_node(node, add_kernel(node, node.op, {node.input(0)}, Pool{attributes_of(node)}));
  });
  for_each_layer(lowering, ChannelsLast::GlobalAverage, [](Node& node) {
    replace_node(node, add_kernel(node, "GlobalAveragePool", {node.input(0)}, GlobalAverage{}));
  });
}

}  // namespace onnxkit
