// A classifier reads a single token of its last block. The Gather that picks it moves in front of
// the layers that treat each token alone:
//
//     Gather(MatMul(x, w) + r, i)   ->   Gather(MatMul(Gather(x, [i]), w) + Gather(r, [i]), 0)
#include <ranges>

#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/table.hpp"
#include "passes/infer.hpp"

namespace onnxkit {
namespace {

/// An axis other than the last, in tensors of one rank.
struct Rows {
  int64_t rank, axis;
  Dim count;

  bool are_in(const Edge& edge) const {
    return rank_of(edge) == rank && (*edge.type.shape)[axis] == count;
  }

  bool all_share(const Edge& edge) const {
    const int64_t own_axis = axis - rank + rank_of(edge);
    return rank_of(edge) >= 0 && (own_axis < 0 || (*edge.type.shape)[own_axis] == 1);
  }

  bool stay_apart_in(const Node& node) const {
    const Operator* op = find_operator(node);
    if (op == nullptr || node.kernel || node.checks_data || node.opset < 7 ||
        node.outputs().size() != 1 || !is_float32(node.output()))
      return false;
    if (node.op == "MatMul") return are_in(*node.input(0)) && rank_of(*node.input(1)) == 2;
    const bool is_norm = (node.op == "LayerNormalization" || node.op == "RMSNormalization") &&
                         normal_axis(node.integer("axis", -1), rank) > axis;
    return (is_norm || (op->is(Elementwise) && !op->is(Random))) &&
           std::ranges::all_of(node.inputs(), [&](const Edge* input) {
             return input == nullptr || are_in(*input) || all_share(*input);
           });
  }

  /// The places of the inputs that have the rows, in a node where they stay apart.
  std::vector<size_t> inputs_of(const Node& node) const {
    std::vector<size_t> places;
    for (size_t i = 0; i < (node.op == "MatMul" ? 1 : node.inputs().size()); ++i) {
      if (node.input(i) != nullptr && are_in(*node.input(i))) places.push_back(i);
    }
    return places;
  }
};

/// The nodes of whose results only the Gather's row is needed, each after those that read it.
std::vector<Node*> nodes_that_serve(const Node& gather, const Rows& rows) {
  std::vector<Node*> nodes;
  std::map<const Edge*, size_t> uses;
  const auto use = [&](const Edge* edge) {
    Node* producer = edge->producer;
    if (++uses[edge] == edge->readers.size() && producer != nullptr &&
        &producer->graph() == &gather.graph() && rows.stay_apart_in(*producer))
      nodes.push_back(producer);
  };
  use(gather.input(0));
  for (size_t i = 0; i < nodes.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows.
    for (const size_t place : rows.inputs_of(*nodes[i])) use(nodes[i]->input(place));
  }
  return nodes;
}

void pick_early(Node& gather) {
  const Edge& x = *gather.input(0);
  const Edge& index = *gather.input(1);
  const int64_t rank = rank_of(x);
  if (rank < 2 || !index.constant || rank_of(index) != 0) return;
  const int64_t axis = normal_axis(gather.integer("axis", 0), rank);
  const Rows rows{rank, axis, (*x.type.shape)[axis]};
  if (axis == rank - 1 || rows.count == 1) return;
  const std::vector<Node*> nodes = nodes_that_serve(gather, rows);
  if (std::ranges::none_of(nodes, [](const Node* node) { return node->op == "MatMul"; })) return;
  const Match here(gather);
  Edge* list = here.constant(index.constant->load().reshaped({1}), "row");
  for (Node* node : std::views::reverse(nodes)) {
    // What an earlier node has given is a single row already.
    for (const size_t place : rows.inputs_of(*node)) {
      Edge* row =
          Match(*node, gather.opset).build("Gather", {node->input(place), list}, {{"axis", axis}});
      row->producer->name = gather.name;
      node->set_input(place, row);
    }
    infer_node(*node);
  }
  gather.set_input(1, here.constant(Tensor(DType::Int64, {}), "first"));
}

}  // namespace

void pick_rows_early(Lowering& lowering) {
  lowering.for_each_plain_node([](Node& node) {
    if (node.op == "Gather" && !node.checks_data) pick_early(node);
  });
}

}  // namespace onnxkit
