#include "passes/fold.hpp"

#include <unordered_map>
#include <unordered_set>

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

int64_t bytes_in_file(const Edge& edge) {
  return stored_size(edge.type.dtype, edge.type.static_shape().value());
}

/// The bytes that a file gains if these nodes give way to their results.
int64_t growth_of(std::span<Node* const> nodes) {
  std::unordered_map<const Edge*, size_t> uses;
  int64_t balance = 0;
  for (const Node* node : nodes) {
    // A weight that only these nodes read goes with them.
    for (const Edge* edge : node->inputs()) {
      if (edge != nullptr && ++uses[edge] == edge->readers.size() && edge->is_initializer())
        balance -= edge->constant->byte_size();
    }
  }
  for (const Node* node : nodes) {
    for (const Edge* edge : node->outputs()) {
      if (uses[edge] < edge->readers.size()) balance += bytes_in_file(*edge);
    }
  }
  return balance;
}

/// The nodes that `first` is joined to through values that nodes of `pool` make. They leave it.
std::vector<Node*> take_region(Node& first, std::unordered_set<const Node*>& pool) {
  std::vector<Node*> region;
  const auto take = [&](Node* node) {
    if (pool.erase(node) > 0) region.push_back(node);
  };
  take(&first);
  for (size_t done = 0; done < region.size();) {
    const Node& node = *region[done++];
    for (const Edge* edge : node.inputs()) take(edge != nullptr ? edge->producer : nullptr);
    for (const Edge* edge : node.outputs()) std::ranges::for_each(edge->readers, take);
  }
  return region;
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

/// Whether it compares a row of positions with a column, for a large square.
bool makes_large_mask(const Node& node) {
  constexpr int64_t kLong = 1 << 10;
  const auto is_long_list = [](const Edge* edge) {
    return edge != nullptr && edge->constant && edge->type.dtype == DType::Int64 &&
           edge->constant->size() > kLong &&
           std::ranges::max(edge->constant->shape()) == edge->constant->size();
  };
  return node.outputs().size() == 1 && node.output().type.dtype == DType::Bool &&
         node.inputs().size() == 2 && std::ranges::all_of(node.inputs(), is_long_list);
}

class Folder {
 public:
  Folder(const Graph& top, Growth growth, int64_t spare_bytes)
      : top_(&top), growth_(growth), spare_bytes_(spare_bytes) {}

  int64_t folded = 0;

  void fold(Graph& graph) {
    sweep(graph,
          [&](Node* node) { return growth_ != Growth::Never || growth_of({&node, 1}) <= 0; });
    if (growth_ != Growth::Never) return;
    const std::unordered_set<const Node*> chosen = affordable_regions(graph);
    if (!chosen.empty()) sweep(graph, [&](Node* node) { return chosen.contains(node); });
  }

 private:
  void sweep(Graph& graph, FunctionRef<bool(Node*)> pays) {
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      const Operator* op = find_operator(node);
      if (op == nullptr || is_kept(node)) continue;
      const auto is_known = [](const Edge* edge) { return edge->constant.has_value(); };
      if (!std::ranges::all_of(node.outputs(), is_known)) {
        if (!can_defer(node, {}) || !pays(&node) || (&graph != top_ && fails(*op, node))) continue;
        defer(*op, node);
      }
      graph.erase(node);
      ++folded;
    }
  }

  /// Exporters build a small mask through far larger lists of indices. So a region of constant
  /// nodes is judged as a whole, and those that add least come first.
  std::unordered_set<const Node*> affordable_regions(Graph& graph) {
    constexpr int64_t kLargestStep = 64 << 20;
    std::unordered_set<const Node*> pool;
    for (const Node& node : graph.nodes()) {
      const auto is_small = [](const Edge* edge) { return bytes_in_file(*edge) <= kLargestStep; };
      if (can_defer(node, pool) && std::ranges::all_of(node.outputs(), is_small))
        pool.insert(&node);
    }
    std::multimap<int64_t, std::vector<Node*>> regions;
    for (Node& node : graph.nodes()) {
      if (!pool.contains(&node)) continue;
      const std::vector<Node*> region = take_region(node, pool);
      regions.emplace(growth_of(region), region);
    }
    std::unordered_set<const Node*> chosen;
    for (const auto& [bytes, region] : regions) {
      if (bytes > spare_bytes_) break;
      spare_bytes_ -= std::max<int64_t>(bytes, 0);
      chosen.insert(region.begin(), region.end());
    }
    return chosen;
  }

  bool is_kept(const Node& node) const {
    // Lowering may do without the square, if it can still see how that is made.
    if (growth_ != Growth::Never && makes_large_mask(node)) return true;
    // Lowering and other runtimes read a model's quantisation from these nodes.
    return (node.op == "QuantizeLinear" && growth_ == Growth::Never) ||
           (node.op == "DequantizeLinear" && growth_ != Growth::Allowed);
  }

  /// Once the nodes of `earlier` are folded.
  bool can_defer(const Node& node, const std::unordered_set<const Node*>& earlier) const {
    const auto is_given = [&](const Edge* edge) {
      return edge == nullptr || edge->is_initializer() || earlier.contains(edge->producer);
    };
    const auto is_sized = [&](const Edge* edge) {
      return edge->type.static_shape() &&
             (growth_ != Growth::Never || edge->type.dtype != DType::String);
    };
    if (!node.subgraphs.empty() || !std::ranges::all_of(node.inputs(), is_given)) return false;
    const Operator* op = find_operator(node);
    return op != nullptr && !op->is(Random) && !is_kept(node) &&
           std::ranges::all_of(node.outputs(), is_sized);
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
  int64_t spare_bytes_;
  std::unordered_map<const Edge*, int64_t> deferred_nodes_;
};

}  // namespace

int64_t fold_constants(Module& module, Growth growth, int64_t spare_bytes) {
  remove_dead_code(*module.graph);
  Folder folder(*module.graph, growth, spare_bytes);
  for_each_graph(*module.graph, [&](Graph& graph) { folder.fold(graph); });
  remove_dead_code(*module.graph);
  return folder.folded;
}

}  // namespace onnxkit
