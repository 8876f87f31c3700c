#include "reports/pairing.hpp"

#include <ranges>

#include "graph/equality.hpp"
#include "reports/wording.hpp"

namespace onnxkit {

Pairing::Pairing(const Graph& a, const Graph& b) {
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    auto other = std::ranges::find(b.inputs, a.inputs[i]->name, &Edge::name);
    if (other == b.inputs.end() && i < b.inputs.size() &&
        std::ranges::count(a.inputs, b.inputs[i]->name, &Edge::name) == 0)
      other = b.inputs.begin() + i;
    if (other == b.inputs.end()) continue;
    edges_[a.inputs[i]] = *other;
    edges_[*other] = a.inputs[i];
  }
  pair_by_name(a, b);
  pair_by_inputs(a);
  for (size_t i = 0; i < std::min(a.outputs.size(), b.outputs.size()); ++i) {
    const Node* last = a.results()[i]->producer;
    if (last != nullptr && twin(*last) == nullptr && is_free(b.results()[i]->producer, *last))
      pair(*last, *b.results()[i]->producer);
  }
  pair_by_readers(a);
  pair_by_inputs(a);
}

const Node* Pairing::twin(const Node& node) const {
  return nodes_.contains(&node) ? nodes_.at(&node) : nullptr;
}
const Edge* Pairing::twin(const Edge& edge) const {
  return edges_.contains(&edge) ? edges_.at(&edge) : nullptr;
}

bool Pairing::is_free(const Node* candidate, const Node& like) const {
  return candidate != nullptr && candidate->op == like.op && twin(*candidate) == nullptr;
}

void Pairing::pair(const Node& a, const Node& b) {
  nodes_[&a] = &b;
  nodes_[&b] = &a;
  for (size_t i = 0; i < std::min(a.outputs().size(), b.outputs().size()); ++i) {
    edges_[&a.output(i)] = &b.output(i);
    edges_[&b.output(i)] = &a.output(i);
  }
}

void Pairing::pair_by_name(const Graph& a, const Graph& b) {
  // Names such as "n12" may just have been dealt out anew, so they count only if most agree.
  const auto key_of = [](const Node& node) { return node.op + '\n' + label_of(node); };
  std::unordered_map<std::string, const Node*> named;
  for (const Node& node : b.nodes()) {
    if (!named.emplace(key_of(node), &node).second) named[key_of(node)] = nullptr;
  }
  const size_t agreeing = std::ranges::count_if(
      a.nodes(), [&](const Node& node) { return named.contains(key_of(node)); });
  if (2 * agreeing < std::min(a.nodes().size(), b.nodes().size())) return;
  for (const Node& node : a.nodes()) {
    if (is_free(named[key_of(node)], node)) pair(node, *named[key_of(node)]);
  }
}

void Pairing::pair_by_inputs(const Graph& a) {
  for (const Node& node : a.nodes()) {
    if (twin(node) != nullptr) continue;
    const auto likeness = [&](const Node& other) {
      int score = same_attributes(node.attributes, other.attributes) ? 1 : 0;
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        const Edge* mine = node.input(i);
        const Edge* theirs = other.input(i);
        if (mine == nullptr || theirs == nullptr) continue;
        score += twin(*mine) == theirs || (mine->constant && theirs->constant &&
                                           same_weight(*mine->constant, *theirs->constant))
                     ? 2
                     : 0;
        score += mine->type == theirs->type ? 1 : 0;
      }
      return score;
    };
    std::vector<const Node*> candidates;
    for (const Edge* input : node.inputs()) {
      if (input == nullptr || twin(*input) == nullptr) continue;
      std::ranges::copy_if(twin(*input)->readers, std::back_inserter(candidates),
                           [&](const Node* reader) { return is_free(reader, node); });
    }
    if (!candidates.empty())
      pair(node,
           *std::ranges::max(candidates, {}, [&](const Node* other) { return likeness(*other); }));
  }
}

void Pairing::pair_by_readers(const Graph& a) {
  for (const Node& node : std::views::reverse(a.nodes())) {
    for (size_t i = 0; twin(node) != nullptr && i < node.inputs().size(); ++i) {
      const Edge* mine = node.input(i);
      const Edge* theirs = twin(node)->input(i);
      if (mine == nullptr || theirs == nullptr || mine->producer == nullptr ||
          twin(*mine->producer) != nullptr)
        continue;
      if (is_free(theirs->producer, *mine->producer)) pair(*mine->producer, *theirs->producer);
    }
  }
}

}  // namespace onnxkit
