// Equal weights, and equal nodes on equal inputs.
#include <unordered_map>

#include "graph/edit.hpp"
#include "graph/equality.hpp"
#include "ops/table.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

/// Computing a weight only to compare it is worth it for short ones alone.
bool is_cheap(const Weight& weight) {
  return weight.dtype() != DType::String && (weight.is_stored() || weight.size() <= 4096);
}

size_t combined(size_t hash, size_t more) { return hash * 1000003 + more; }

size_t hash_of(const Weight& weight) {
  const Bytes bytes = weight.bytes();
  return combined(std::hash<std::string_view>{}(bytes.view.substr(0, 256)), bytes.size());
}

size_t hash_of(const Node& node) {
  size_t hash = std::hash<std::string>{}(node.op);
  for (const Edge* input : node.inputs()) hash = combined(hash, std::hash<const Edge*>{}(input));
  return hash;
}

bool can_stand_for(const Node& first, const Node& second) {
  return first.op == second.op && first.opset == second.opset &&
         first.inputs() == second.inputs() &&
         std::ranges::equal(
             first.outputs(), second.outputs(),
             [](const Edge* a, const Edge* b) { return a->name.empty() == b->name.empty(); }) &&
         same_attributes(first.attributes, second.attributes);
}

/// An earlier item that is the same, or else null, and then the item is remembered.
template <class Item, class Same>
Item* twin_of(std::unordered_multimap<size_t, Item*>& seen, size_t hash, Item& item,
              const Same& same) {
  for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
    if (same(*entry->second, item)) return entry->second;
  }
  seen.emplace(hash, &item);
  return nullptr;
}

int64_t merge_weights(Graph& graph) {
  int64_t count = 0;
  std::unordered_multimap<size_t, Edge*> seen(
      std::ranges::count_if(graph.edges(), &Edge::is_initializer));
  for (Edge& edge : graph.edges()) {
    if (!edge.is_initializer() || edge.readers.empty() || !is_cheap(*edge.constant)) continue;
    const auto same = [](const Edge& a, const Edge& b) {
      return same_weight(*a.constant, *b.constant);
    };
    if (Edge* twin = twin_of(seen, hash_of(*edge.constant), edge, same)) {
      replace_uses(edge, *twin);
      ++count;
    }
  }
  return count;
}

int64_t merge_nodes(Graph& graph) {
  int64_t count = 0;
  std::unordered_multimap<size_t, Node*> seen;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    const auto is_its_own = [](const Edge* edge) {
      return edge != nullptr && edge->readers.size() == 1;
    };
    if (std::ranges::any_of(node.inputs(), is_its_own)) continue;
    const Operator* op = find_operator(node);
    // Each reader of a quantised tensor may have a DequantizeLinear of its own on purpose.
    if (op == nullptr || op->is(Random) || !node.subgraphs.empty() || node.implementation ||
        node.inputs().empty() || node.op == "DequantizeLinear")
      continue;
    if (const Node* twin = twin_of(seen, hash_of(node), node, can_stand_for)) {
      for (size_t i = 0; i < node.outputs().size(); ++i)
        replace_uses(node.output(i), twin->output(i));
      graph.erase(node);
      ++count;
    }
  }
  return count;
}

}  // namespace

int64_t merge_duplicates(Graph& graph) {
  int64_t count = 0;
  for_each_graph(graph, [&](Graph& inner) {
    count += merge_weights(inner);
    count += merge_nodes(inner);
  });
  return count;
}

}  // namespace onnxkit
