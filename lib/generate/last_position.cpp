// Positions are rows: the last axis but one. Taking the last row commutes with each node that
// `row_inputs` accepts, also under broadcasting, so it can move from the output towards the inputs.
#include "generate/last_position.hpp"

#include <ranges>
#include <unordered_map>

#include "graph/module.hpp"
#include "ops/table.hpp"
#include "passes/facts.hpp"
#include "passes/pattern.hpp"

namespace onnxkit {
namespace {

bool has_many_rows(const Edge& edge) {
  return rank_of(edge) >= 2 && edge.type.shape->end()[-2] != 1;
}

bool is_last_axis(int64_t axis, const Edge& edge) {
  return axis == -1 || axis == rank_of(edge) - 1;
}

/// Whether the inputs from `first` on are the same for every row.
bool has_only_parameters_from(const Node& node, size_t first) {
  return std::ranges::none_of(node.inputs() | std::views::drop(first), [](const Edge* input) {
    return input != nullptr && has_many_rows(*input);
  });
}

/// Whether it only changes the number of axes of size 1 in front of a matrix.
bool keeps_rows(const Node& reshape) {
  const auto is_matrix = [](const Dims& shape) {
    return shape.back().is_number() && product(std::span(shape).first(shape.size() - 2)) == 1;
  };
  const Dims& from = *reshape.input(0)->type.shape;
  const Dims& to = *reshape.output().type.shape;
  return is_matrix(from) && is_matrix(to) && from.back() == to.back();
}

/// Whether each row of the result follows from the same row of the first input, and of no other.
bool maps_rows(const Node& node) {
  const Edge& x = *node.input(0);
  const auto is_single = [](const Edge* edge) { return product(*edge->type.shape) == 1; };
  if (node.op == "MatMul") return rank_of(*node.input(1)) == 2;
  if (node.op == "MatMulInteger")
    return rank_of(*node.input(1)) == 2 && (node.input(2) == nullptr || is_single(node.input(2)));
  if (node.op == "Gemm") return !node.flag("transA") && has_only_parameters_from(node, 2);
  if (node.op == "QuantizeLinear" || node.op == "DequantizeLinear") return is_single(node.input(1));
  if (node.op == "LayerNormalization" || node.op == "RMSNormalization")
    return is_last_axis(node.integer("axis", -1), x) && has_only_parameters_from(node, 1);
  if (node.op == "ReduceMean") {
    const Ints axes = integers_of(node, 1, "axes").value_or(Ints{});
    return node.flag("keepdims", true) && axes.size() == 1 && is_last_axis(axes[0], x);
  }
  return node.op == "Reshape" && node.input(1) != nullptr && keeps_rows(node);
}

/// How many leading inputs the node reads row by row; 0 if it mixes rows, or may.
size_t row_inputs(const Node& node) {
  const Operator* op = find_operator(node);
  const auto has_rank = [](const Edge* edge) { return edge == nullptr || rank_of(*edge) >= 0; };
  if (op == nullptr || node.checks_data || node.outputs().size() != 1 ||
      !has_many_rows(node.output()) || !std::ranges::all_of(node.inputs(), has_rank))
    return 0;
  // Before opset 7, an axis could line operands up otherwise.
  if (op->is(Elementwise)) return node.attributes.has("axis") ? 0 : node.inputs().size();
  return node.input(0) != nullptr && has_many_rows(*node.input(0)) && maps_rows(node) ? 1 : 0;
}

/// The nodes of whose results only the last row is read, each with its `row_inputs`.
std::unordered_map<const Node*, size_t> find_tail(const Graph& graph, const Edge& result) {
  std::unordered_map<const Node*, size_t> tail;
  std::unordered_map<const Edge*, size_t> last_row_readers = {{&result, 1}};
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (node.outputs().empty()) continue;
    const auto readers = last_row_readers.find(&node.output());
    if (readers == last_row_readers.end() || readers->second < node.output().readers.size())
      continue;
    const size_t count = row_inputs(node);
    if (count > 0) tail[&node] = count;
    for (const Edge* input : std::span(node.inputs()).first(count)) ++last_row_readers[input];
  }
  return tail;
}

}  // namespace

void keep_last_position(Graph& graph, size_t output) {
  const Edge& result = *graph.results().at(output);
  if (const Node* choice = made_by(&result, "If");
      choice != nullptr && result.readers.size() == 1) {
    const size_t place = std::ranges::find(choice->outputs(), &result) - choice->outputs().begin();
    for (const Subgraph& branch : choice->subgraphs) keep_last_position(*branch.graph, place);
    return;
  }
  const std::unordered_map<const Node*, size_t> tail = find_tail(graph, result);
  // One for each edge, or a formula that reads it twice would no longer be recognised.
  std::unordered_map<const Edge*, Edge*> last_rows;
  for (Node& node : graph.nodes()) {
    if (!tail.contains(&node)) continue;
    const Match before(node, newest_opset(""));
    for (size_t i = 0; i < tail.at(&node); ++i) {
      Edge* input = node.input(i);
      if (input == nullptr || tail.contains(input->producer) || !has_many_rows(*input)) continue;
      Edge*& row = last_rows[input];
      if (row == nullptr) {
        row = before.build("Gather", {input, before.integers({-1}, "last")},
                           {{"axis", rank_of(*input) - 2}});
      }
      node.set_input(i, row);
    }
    if (node.op != "Reshape") continue;
    Ints one_row(rank_of(node.output()), 1);
    one_row.back() = node.output().type.shape->back().number();
    node.set_input(1, before.integers(one_row, "one_row"));
  }
}

}  // namespace onnxkit
