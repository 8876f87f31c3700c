#include "passes/fold.hpp"

#include <unordered_map>

#include "graph/edit.hpp"
#include "kernels/pack.hpp"
#include "ops/apply.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

/// A result that is read through many others is computed at once. This bounds the recursion, and
/// the work that is repeated where several paths lead to one result.
constexpr int64_t kMaxDeferredNodes = 16;

/// A node's own copy of what it needs to be evaluated later.
class Deferred {
 public:
  Deferred(const Operator& op, const Node& node) : op_(op) {
    std::vector<Edge*> inputs;
    for (const Edge* edge : node.inputs()) {
      inputs.push_back(edge != nullptr ? &graph_.add_initializer(edge->name, *edge->constant)
                                       : nullptr);
    }
    Node& copy = graph_.add_node(node.op, node.opset, inputs);
    copy.name = node.name;
    copy.attributes = node.attributes;
    for (const Edge* edge : node.outputs()) copy.add_output(edge->name);
  }

  Tensor compute(size_t output) const {
    const Node& node = graph_.nodes().front();
    std::vector<Value> inputs;
    for (const Edge* edge : node.inputs()) {
      inputs.push_back(edge != nullptr ? edge->constant->load() : Value());
    }
    Context context({Engine::Fastest});
    return with_context(
        [&] { return describe(node); },
        [&] { return evaluate(op_, node, arguments_of(inputs), context)[output].tensor(); });
  }

 private:
  const Operator& op_;
  Graph graph_;
};

bool grows(const Node& node) {
  int64_t balance = 0;
  for (const Edge* edge : node.outputs()) {
    balance += stored_size(edge->type.dtype, edge->type.static_shape().value());
  }
  // An input that only this node reads goes with it.
  std::unordered_map<const Edge*, size_t> uses;
  for (const Edge* edge : node.inputs()) {
    if (edge != nullptr && ++uses[edge] == edge->readers.size())
      balance -= edge->constant->byte_size();
  }
  return balance > 0 || node.output().type.dtype == DType::String;
}

/// A packed matrix and its transpose are the same panels, read along the other axis.
std::optional<Weight> transposed_panels(const Node& node) {
  if (node.op != "Transpose" || node.integers("perm", {1, 0}) != Ints{1, 0}) return std::nullopt;
  const Weight& matrix = *node.input(0)->constant;
  if (matrix.shape().size() != 2 || !matrix.packing()) return std::nullopt;
  const ColumnAxis other =
      matrix.packing()->axis == ColumnAxis::Last ? ColumnAxis::First : ColumnAxis::Last;
  return packed_weight({matrix.shape()[1], matrix.shape()[0]}, {other, matrix.packing()->encoding},
                       [matrix] { return matrix.panels(); });
}

/// An index may be out of range, which is no fault in a branch that is not taken.
bool fails(const Operator& op, const Node& node) {
  const auto is_integers = [](const Edge* edge) {
    return edge != nullptr && kIndices.contains(edge->type.dtype);
  };
  if (op.is(View) || std::ranges::none_of(node.inputs(), is_integers)) return false;
  try {
    Deferred(op, node).compute(0);
  } catch (const Error&) {
    return true;
  }
  return false;
}

class Folder {
 public:
  Folder(const Graph& top, Growth growth) : top_(&top), growth_(growth) {}

  int64_t folded = 0;

  void fold(Graph& graph) {
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      const Operator* op = find_operator(node);
      if (op == nullptr || is_kept(node)) continue;
      const auto is_known = [](const Edge* edge) { return edge->constant.has_value(); };
      if (!std::ranges::all_of(node.outputs(), is_known)) {
        if (!can_defer(*op, node) || (&graph != top_ && fails(*op, node))) continue;
        defer(*op, node);
      }
      graph.erase(node);
      ++folded;
    }
  }

 private:
  /// Lowering and other runtimes read a model's quantisation from these nodes.
  bool is_kept(const Node& node) const {
    return (node.op == "QuantizeLinear" && growth_ == Growth::Never) ||
           (node.op == "DequantizeLinear" && growth_ != Growth::Allowed);
  }

  bool can_defer(const Operator& op, const Node& node) const {
    const auto is_given = [](const Edge* edge) {
      return edge == nullptr || edge->is_initializer();
    };
    const auto is_sized = [](const Edge* edge) { return edge->type.static_shape().has_value(); };
    return !op.is(Random) && node.subgraphs.empty() &&
           std::ranges::all_of(node.inputs(), is_given) &&
           std::ranges::all_of(node.outputs(), is_sized) &&
           (growth_ != Growth::Never || !grows(node));
  }

  void defer(const Operator& op, const Node& node) {
    if (const auto flipped = transposed_panels(node)) {
      node.output().constant = flipped;
      return;
    }
    int64_t behind = 1;
    for (const Edge* edge : node.inputs()) behind += deferred_nodes_[edge];
    const auto deferred = std::make_shared<const Deferred>(op, node);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      Edge& edge = node.output(i);
      if (behind > kMaxDeferredNodes) {
        edge.constant = deferred->compute(i);
        continue;
      }
      deferred_nodes_[&edge] = behind;
      edge.constant = Weight::computed(edge.type.dtype, edge.type.static_shape().value(),
                                       [deferred, i] { return deferred->compute(i); });
    }
  }

  const Graph* top_;
  Growth growth_;
  std::unordered_map<const Edge*, int64_t> deferred_nodes_;
};

}  // namespace

int64_t fold_constants(Module& module, Growth growth) {
  remove_dead_code(*module.graph);
  Folder folder(*module.graph, growth);
  for_each_graph(*module.graph, [&](Graph& graph) { folder.fold(graph); });
  remove_dead_code(*module.graph);
  return folder.folded;
}

}  // namespace onnxkit
