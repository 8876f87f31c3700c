#include "lowering/narrow_weights.hpp"

#include "core/cast.hpp"
#include "lowering/quantised.hpp"

namespace onnxkit {
namespace {

/// The narrowest that holds each code less its zero.
std::optional<Encoding> encoding_for(const BlockWeight& weight) {
  const DType dtype = weight.codes.dtype();
  const int bits = bit_width(dtype);
  const int64_t middle = dtype == DType::UInt4 || dtype == DType::UInt8 ? 1 << (bits - 1) : 0;
  const Ints zeros = weight.zeros ? to_vector<int64_t>(weight.zeros->load()) : Ints{0};
  if (std::ranges::count(zeros, middle) == std::ssize(zeros))
    return bits == 4 ? Encoding::Int4 : Encoding::Int8;
  return bits == 4 ? std::optional(Encoding::Int8) : std::nullopt;
}

/// The same numbers as the edge has, in panels.
std::optional<Weight> packed(const Edge& edge, ColumnAxis axis) {
  // A recurrent layer's matrices are quantised as one, with the directions side by side.
  const Node* reshape = axis == ColumnAxis::Leading ? made_by(&edge, "Reshape") : nullptr;
  const Edge& matrix = reshape != nullptr ? *reshape->input(0) : edge;
  const auto weight = BlockWeight::behind(matrix, axis == ColumnAxis::Last ? 1 : 0);
  const auto shape = edge.type.static_shape();
  if (!weight || !shape || weight->codes.size() < kLargeWeight) return std::nullopt;
  const PanelView form = panel_form(*shape, {axis, Encoding::Float32});
  const auto encoding = encoding_for(*weight);
  if (!encoding || form.columns != weight->codes.shape()[weight->channel_axis] ||
      (axis == ColumnAxis::Leading && rank_of(matrix) != 2))
    return std::nullopt;
  return packed_weight(*shape, {axis, *encoding},
                       [=] { return weight->matrix().panels(*encoding); });
}

}  // namespace

std::optional<ColumnAxis> panel_axis(const Node& node, size_t input) {
  const Edge& weight = *node.input(input);
  if (node.kernel != nullptr) return std::nullopt;
  if ((node.op == "LSTM" || node.op == "GRU" || node.op == "RNN") && (input == 1 || input == 2) &&
      rank_of(weight) == 3)
    return ColumnAxis::Leading;
  if (node.op == "Conv" && input == 1 && node.integer("group", 1) == 1 && rank_of(weight) > 2)
    return ColumnAxis::First;
  if (rank_of(weight) != 2) return std::nullopt;
  if (node.op == "Transpose" && node.integers("perm", {1, 0}) == Ints{1, 0})
    return ColumnAxis::First;
  if (node.op == "Gather" && input == 0 && node.integer("axis", 0) == 0) return ColumnAxis::First;
  const bool is_plain_gemm = node.op == "Gemm" && !node.flag("transA") &&
                             node.real("alpha", 1) == 1 && node.real("beta", 1) == 1;
  if (input != 1 || (node.op != "MatMul" && !is_plain_gemm)) return std::nullopt;
  return node.flag("transB") ? ColumnAxis::First : ColumnAxis::Last;
}

void keep_weights_narrow(Lowering& lowering) {
  std::map<std::pair<const Edge*, ColumnAxis>, Edge*> made;
  lowering.for_each_plain_node([&](Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Edge* edge = node.input(i);
      const auto axis =
          edge != nullptr && edge->producer != nullptr ? panel_axis(node, i) : std::nullopt;
      if (!axis) continue;
      Edge*& narrow = made[{edge, *axis}];
      if (narrow == nullptr) {
        if (const auto weight = packed(*edge, *axis))
          narrow = &edge->graph->add_initializer(edge->name, *weight);
      }
      if (narrow != nullptr) node.set_input(i, narrow);
    }
  });
}

}  // namespace onnxkit
