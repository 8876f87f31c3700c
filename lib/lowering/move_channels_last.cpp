// A converted node is followed by a Transpose back. The next one reads past that, and so they
// vanish from all but the ends of a convolutional stretch.
#include "lowering/move_channels_last.hpp"

#include "graph/edit.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/table.hpp"
#include "passes/infer.hpp"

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

namespace {

/// Marks each Transpose back. A model's own may have the same order, and lead away from the images.
constexpr const char* kBack = "back";

/// The channels-last edge from which this one is transposed, or null.
Edge* twin_of(const Edge* edge) {
  const Node* transpose = made_by(edge, "Transpose");
  return transpose != nullptr && transpose->attributes.has(kBack) ? transpose->input(0) : nullptr;
}

Edge* with_channels_last(const Match& m, Edge* edge, int64_t rank) {
  if (Edge* twin = twin_of(edge); twin != nullptr && rank_of(*edge) == rank) return twin;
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
  adapt(twin);
  for (Edge* output : node.outputs()) {
    Edge& result = twin.add_output(output->name);
    result.type = {output->type.dtype, permuted(*output->type.shape, to_channels_last(rank))};
    replace_uses(*output, *m.build("Transpose", {&result},
                                   {{"perm", to_channels_first(rank)}, {kBack, int64_t{1}}}));
  }
  node.graph().erase(node);
}

bool has_kernel(const Node& node) {
  const Edge* x = node.input(0);
  if (x == nullptr || !is_float32(*x) || rank_of(*x) < 3) return false;
  if (node.op == "Conv" || node.op == "ConvTranspose") {
    return node.input(1)->is_initializer() && node.input(1)->constant->size() > 0 &&
           (node.op == "Conv" || node.integer("group", 1) == 1);
  }
  if (node.op == "GlobalAveragePool" || node.op == "InstanceNormalization")
    return twin_of(x) != nullptr;
  if (node.op == "GroupNormalization") return node.opset >= 21;
  if (node.op != "MaxPool" && node.op != "AveragePool") return false;
  const bool counts_padding = node.flag("count_include_pad") &&
                              (std::ranges::any_of(node.integers("pads"), std::identity{}) ||
                               node.text("auto_pad", "").starts_with("SAME"));
  return rank_of(*x) <= 5 && node.outputs().size() == 1 && !counts_padding;
}

bool averages_space(const Node& node) {
  if (node.op != "ReduceMean" || twin_of(node.input(0)) == nullptr || !is_float32(*node.input(0)) ||
      !node.flag("keepdims", true))
    return false;
  const int64_t rank = rank_of(*node.input(0));
  const auto axes = integers_of(node, 1, "axes");
  return axes && std::ssize(*axes) == rank - 2 && std::ranges::min(normal_axes(*axes, rank)) == 2;
}

void convert_elementwise(Node& node) {
  const int64_t rank = rank_of(node.output());
  const auto can_follow = [&](const Edge* input) {
    return input == nullptr || input->constant || rank_of(*input) == rank || rank_of(*input) == 0;
  };
  const auto leads = [&](const Edge* input) {
    return twin_of(input) != nullptr && same_shape(*input, node.output());
  };
  if (node.opset >= 7 && std::ranges::any_of(node.inputs(), leads) &&
      std::ranges::all_of(node.inputs(), can_follow)) {
    convert(node, node.op == "Clip" ? 1 : kMany, [](Node&) {});
  }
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

}  // namespace

void move_channels_last(Lowering& lowering) {
  static const std::set<std::string_view> by_axes = {"Concat", "Split",  "Slice",
                                                     "Pad",    "Resize", "Upsample"};
  lowering.for_each_node([](Node& node) {
    const Operator* op = find_operator(node);
    const auto is_image = [](const Edge* edge) { return rank_of(*edge) >= 3; };
    if (op == nullptr || !std::ranges::all_of(node.outputs(), is_image)) return;
    if (has_kernel(node)) {
      convert(node, 1, [](Node& twin) { twin.op.insert(0, kChannelsLast); });
    } else if (averages_space(node)) {
      convert(node, 1, [](Node& twin) { twin.op = str("{}GlobalAveragePool", kChannelsLast); });
    } else if (op->is(Elementwise)) {
      convert_elementwise(node);
    } else if (by_axes.contains(node.op) && twin_of(node.input(0)) != nullptr && node.opset >= 7) {
      convert_by_axes(node);
    }
  });
}

}  // namespace onnxkit
