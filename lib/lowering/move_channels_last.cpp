// Puts the channels last around convolutions and pooling, and as far between them as it can.
//
// A converted node is followed by a Transpose back. The next one reads past that, and so they
// vanish from all but the ends of a convolutional stretch.
#include <unordered_map>

#include "core/strided.hpp"
#include "graph/edit.hpp"
#include "lowering/channels_last.hpp"
#include "lowering/quantised.hpp"
#include "ops/axes.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

Obstacle convolution_obstacle(const Node& node) {
  if (!node.input(1)->is_initializer()) return "its filters are not constant";
  if (node.input(1)->constant->size() == 0) return "its filters are empty";
  if (node.op == "ConvTranspose" && node.integer("group", 1) != 1)
    return "it is transposed and has groups";
  return std::nullopt;
}

Obstacle pool_obstacle(const Node& node) {
  if (rank_of(*node.input(0)) > 5) return "it has more than three spatial axes";
  if (node.outputs().size() > 1) return "it gives indices too";
  const bool pads = std::ranges::any_of(node.integers("pads"), std::identity{}) ||
                    node.text("auto_pad", "").starts_with("SAME");
  if (pads && node.flag("count_include_pad")) return "its padding counts towards the mean";
  return std::nullopt;
}

/// With few channels last, most of a vector would be idle. And only a convolution repays moving
/// them there.
bool suits_planes(const Node& pool) {
  const Dim& channels = (*pool.input(0)->type.shape)[1];
  const auto is_result = [](const Node* reader) { return reader->op.empty(); };
  return (channels.is_number() && channels.number() < 8) ||
         std::ranges::all_of(pool.output().readers, is_result);
}

struct PoolByPlanes {
  static std::string name() { return "Pool<planes>"; }
  static Launch prepare(const Call& call) { return plain_operator(call.node).prepare(call); }
};

class Mover {
 public:
  void visit(Node& node) {
    if (node.input(0) == nullptr) return;
    const auto layer = layer_for(node);
    if (!layer) return follow(node);
    convert(node, 1, [&](Node& twin) { twin.kernel = operator_for(ChannelsLast{*layer}, {}); });
  }

  /// Converts a node that works in either layout, if its input has the channels last.
  void follow(Node& node) {
    static const std::set<std::string_view> by_axes = {"Concat", "Split",  "Slice",
                                                       "Pad",    "Resize", "Upsample"};
    if (node.input(0) == nullptr || node.outputs().empty() || node.opset < 7) return;
    if (ends_a_layer(node)) {
      twins_[&node.output()] = node.input(0);
    } else if (quantises_as_a_whole(node)) {
      if (twins_.contains(node.input(0))) convert(node, 1, [](Node&) {});
    } else if (!makes_images(node)) {
      return;
    } else if (find_operator(node)->is(Elementwise)) {
      convert_elementwise(node);
    } else if (node.kernel == nullptr && by_axes.contains(node.op) &&
               twins_.contains(node.input(0))) {
      convert_by_axes(node);
    }
  }

 private:
  /// Whether it is the Transpose back from an integer layer.
  static bool ends_a_layer(const Node& node) {
    const Edge& input = *node.input(0);
    return is_plain(node, "Transpose") && rank_of(input) >= 3 && input.producer != nullptr &&
           input.producer->kernel != nullptr &&
           node.integers("perm") == to_channels_first(rank_of(input));
  }

  static bool quantises_as_a_whole(const Node& node) {
    if (is_plain(node, "DynamicQuantizeLinear")) return true;
    return (is_plain(node, "QuantizeLinear") || is_plain(node, "DequantizeLinear")) &&
           QuantisedActivation::of(node) && !node.attributes.has("block_size");
  }

  static bool makes_images(const Node& node) {
    return std::ranges::all_of(node.outputs(),
                               [](const Edge* edge) { return rank_of(*edge) >= 3; });
  }

  static Obstacle image_obstacle(const Node& node) {
    if (Obstacle obstacle = wrong_type(*node.input(0))) return obstacle;
    if (rank_of(*node.input(0)) < 3 || !makes_images(node)) return "its rank is not known";
    return std::nullopt;
  }

  static bool averages_space(const Node& node) {
    if (node.op == "GlobalAveragePool") return true;
    if (node.op != "ReduceMean" || !node.flag("keepdims", true)) return false;
    const int64_t rank = rank_of(*node.input(0));
    const auto axes = integers_of(node, 1, "axes");
    return axes && std::ssize(*axes) == rank - 2 && std::ranges::min(normal_axes(*axes, rank)) == 2;
  }

  std::optional<ChannelsLast::Layer> layer_for(Node& node) const {
    if (node.op == "Conv" || node.op == "ConvTranspose") {
      const bool fits =
          passes(node, image_obstacle(node)) && passes(node, convolution_obstacle(node));
      return fits ? std::optional(ChannelsLast::Convolution) : std::nullopt;
    }
    if (node.op == "MaxPool" || node.op == "AveragePool") {
      const bool fits = passes(node, image_obstacle(node)) && passes(node, pool_obstacle(node));
      if (fits && suits_planes(node) && !twins_.contains(node.input(0))) {
        set_kernel(node, PoolByPlanes{});
        return std::nullopt;
      }
      return fits ? std::optional(ChannelsLast::Pool) : std::nullopt;
    }
    if (image_obstacle(node)) return std::nullopt;
    if (node.op == "GroupNormalization" && node.opset >= 21) return ChannelsLast::GroupNorm;
    // These are as fast with the channels first, so they only go along.
    if (!twins_.contains(node.input(0))) return std::nullopt;
    if (node.op == "InstanceNormalization") return ChannelsLast::GroupNorm;
    return averages_space(node) ? std::optional(ChannelsLast::GlobalAverage) : std::nullopt;
  }

  Edge* with_channels_last(const Match& m, Edge* edge, int64_t rank) const {
    if (twins_.contains(edge) && rank_of(*edge) == rank) return twins_.at(edge);
    if (!edge->constant) return m.build("Transpose", {edge}, {{"perm", to_channels_last(rank)}});
    Shape shape = edge->constant->shape();
    shape.insert(shape.begin(), rank - std::ssize(shape), 1);
    return m.constant(transposed(edge->constant->load().reshaped(shape), to_channels_last(rank)),
                      "constant");
  }

  /// Replaces the node by a copy whose first `count` inputs, and whose outputs, have the channels
  /// last.
  void convert(Node& node, size_t count, FunctionRef<void(Node&)> adapt) {
    const Match m(node);
    const int64_t rank = rank_of(node.output());
    std::vector<Edge*> inputs = node.inputs();
    for (size_t i = 0; i < std::min(count, inputs.size()); ++i) {
      if (inputs[i] != nullptr && rank_of(*inputs[i]) != 0)
        inputs[i] = with_channels_last(m, inputs[i], rank);
    }
    Node& twin = node.graph().add_node(node.op, node.opset, inputs, &node);
    twin.name = node.name;
    twin.attributes = node.attributes;
    twin.checks_data = node.checks_data;
    twin.kernel = node.kernel;
    adapt(twin);
    for (Edge* output : node.outputs()) {
      Edge& result = twin.add_output(output->name);
      if (rank_of(*output) == 0) {
        result.type = output->type;
        replace_uses(*output, result);
        continue;
      }
      result.type = {output->type.dtype, permuted(*output->type.shape, to_channels_last(rank))};
      Edge* back = m.build("Transpose", {&result}, {{"perm", to_channels_first(rank)}});
      replace_uses(*output, *back);
      twins_[back] = &result;
    }
    node.graph().erase(node);
  }

  void convert_elementwise(Node& node) {
    const int64_t rank = rank_of(node.output());
    const auto can_follow = [&](const Edge* input) {
      return input == nullptr || input->constant || rank_of(*input) == rank || rank_of(*input) == 0;
    };
    const auto leads = [&](const Edge* input) {
      return twins_.contains(input) && same_shape(*input, node.output());
    };
    if (std::ranges::any_of(node.inputs(), leads) && std::ranges::all_of(node.inputs(), can_follow))
      convert(node, node.op == "Clip" ? 1 : kMany, [](Node&) {});
  }

  /// Operators that treat all axes alike need only be told the new numbers.
  void convert_by_axes(Node& node) {
    const int64_t rank = rank_of(node.output());
    const auto renumbered = [&](Ints axes) {
      for (int64_t& axis : axes) axis = to_channels_first(rank)[normal_axis(axis, rank)];
      return axes;
    };
    if (node.op == "Concat" || node.op == "Split") {
      const int64_t axis = renumbered({node.integer("axis", 0)})[0];
      return convert(node, node.op == "Concat" ? kMany : 1,
                     [&](Node& twin) { twin.attributes.set({"axis", axis}); });
    }
    const bool resizes = node.op == "Resize" || node.op == "Upsample";
    auto axes = resizes ? node.integers("axes") : integers_of(node, 3, "axes");
    if (!axes || (axes->empty() && node.op == "Slice")) return;
    // An image that grows on its way out is cheaper to transpose beforehand.
    if (resizes && std::ranges::all_of(node.output().readers,
                                       [](const Node* reader) { return reader->op.empty(); }))
      return;
    convert(node, 1, [&](Node& twin) {
      twin.attributes.set({"axes", renumbered(axes->empty() ? all_axes(rank) : *axes)});
      if (!resizes && twin.input(3) != nullptr) twin.set_input(3, nullptr);
    });
  }

  /// For the result of each Transpose back, its input. A model's own Transpose may have the same
  /// order, and lead away from the images.
  std::unordered_map<const Edge*, Edge*> twins_;
};

}  // namespace

void move_channels_last(Lowering& lowering) {
  Mover mover;
  lowering.for_each_plain_node([&](Node& node) { mover.visit(node); });
}

void follow_integer_layers(Lowering& lowering) {
  Mover mover;
  lowering.for_each_node([&](Node& node) {
    if (find_operator(node) != nullptr && !is_doubtful(node)) mover.follow(node);
  });
}

}  // namespace onnxkit
