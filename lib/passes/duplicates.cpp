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

using Edges = std::vector<Edge*>;

/// Finds equal weights among those of one type and shape. They are sorted into groups by ever
/// longer stretches of their bytes, so each is read little further than it agrees with another.
class WeightMerger {
 public:
  int64_t count = 0;

  void merge(const Edges& alike, size_t from = 0, size_t length = kFirstStretch) {
    if (alike.size() < 2) return;
    // A comparison stops at the first difference by itself.
    if (alike.size() == 2 || std::cmp_greater_equal(from, alike[0]->constant->byte_size()))
      return merge_by_comparing(alike);
    std::unordered_map<size_t, Edges> groups;
    for (Edge* edge : alike) {
      const Bytes bytes = edge->constant->bytes();
      groups[std::hash<std::string_view>{}(bytes.view.substr(from, length))].push_back(edge);
    }
    for (const auto& group : groups) merge(group.second, from + length, length * kGrowth);
  }

  void replace(Edge& edge, Edge& twin) {
    replace_uses(edge, twin);
    ++count;
  }

 private:
  static constexpr size_t kFirstStretch = 256;
  static constexpr size_t kGrowth = 8;

  void merge_by_comparing(const Edges& alike) {
    Edges distinct;
    for (Edge* edge : alike) {
      const auto twin = std::ranges::find_if(distinct, [&](const Edge* other) {
        return same_weight(*edge->constant, *other->constant);
      });
      if (twin == distinct.end()) {
        distinct.push_back(edge);
      } else {
        replace(*edge, **twin);
      }
    }
  }
};

int64_t merge_weights(Graph& graph) {
  WeightMerger merger;
  std::unordered_map<const void*, Edge*> by_identity;
  std::map<std::pair<DType, Shape>, Edges> by_type;
  for (Edge& edge : graph.edges()) {
    if (!edge.is_initializer() || edge.readers.empty() || !is_cheap(*edge.constant)) continue;
    const auto [first, is_new] = by_identity.try_emplace(edge.constant->identity(), &edge);
    if (!is_new) {
      merger.replace(edge, *first->second);
    } else if (!edge.constant->packing()) {
      // Equal panels of a native file are one weight already.
      by_type[{edge.constant->dtype(), edge.constant->shape()}].push_back(&edge);
    }
  }
  for (const auto& group : by_type) merger.merge(group.second);
  return merger.count;
}

size_t hash_of(const Node& node) {
  size_t hash = combine_hashes(std::hash<std::string>{}(node.op), hash_of(node.attributes));
  for (const Edge* input : node.inputs())
    hash = combine_hashes(hash, std::hash<const Edge*>{}(input));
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

using NodesByHash = std::unordered_multimap<size_t, const Node*>;

/// An earlier node that is the same, or else null, and then the node is remembered.
const Node* twin_of(NodesByHash& seen, const Node& node) {
  const size_t hash = hash_of(node);
  for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
    if (can_stand_for(*entry->second, node)) return entry->second;
  }
  seen.emplace(hash, &node);
  return nullptr;
}

int64_t merge_nodes(Graph& graph) {
  int64_t count = 0;
  NodesByHash seen;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    const auto is_its_own = [](const Edge* edge) {
      return edge != nullptr && edge->readers.size() == 1;
    };
    if (std::ranges::any_of(node.inputs(), is_its_own)) continue;
    const Operator* op = find_operator(node);
    // Each reader of a quantised tensor may have a DequantizeLinear of its own on purpose.
    if (op == nullptr || op->is(Random) || !node.subgraphs.empty() || node.kernel ||
        node.inputs().empty() || node.op == "DequantizeLinear")
      continue;
    if (const Node* twin = twin_of(seen, node)) {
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
