#include "generate/cache_pairs.hpp"

#include <unordered_set>

#include "core/text.hpp"
#include "generate/roles.hpp"
#include "passes/facts.hpp"

namespace onnxkit {
namespace {

/// A walk from an output back through all whose values reach it, a step at a time.
struct Walk {
  size_t output;
  /// In the order of the operands that lead to them.
  std::vector<const Edge*> reached;
  std::unordered_set<const Edge*> seen{};
  /// By which of its outputs it entered the first node that has several.
  std::optional<size_t> entry{};

  void step() {
    for (const Edge* edge : std::exchange(reached, {})) {
      const Node* node = edge->producer;
      if (node == nullptr || node->op == "Shape") continue;
      if (!entry && node->outputs().size() > 1)
        entry = std::ranges::find(node->outputs(), edge) - node->outputs().begin();
      for (const Edge* operand : node->inputs()) {
        if (operand != nullptr && seen.insert(operand).second) reached.push_back(operand);
      }
    }
  }
};

using Edges = std::vector<const Edge*>;

const Edge* namesake_of(const Output& output, Edges inputs) {
  const std::string stem = cache_stem(output.name);
  std::erase_if(inputs, [&](const Edge* input) { return cache_stem(input->name) != stem; });
  return inputs.size() == 1 ? inputs[0] : nullptr;
}

/// The input of the output's own form that the walk has come to.
const Edge* input_reached(const Walk& walk, const Type& form, const Edges& inputs) {
  Edges found = walk.reached;
  std::erase_if(found, [&](const Edge* edge) {
    return std::ranges::count(inputs, edge) == 0 || edge->type.dtype != form.dtype ||
           (form.shape && rank_of(*edge) != std::ssize(*form.shape));
  });
  // Attention gives its result, and then keys and values in the order in which it takes them.
  if (found.size() == 2 && (walk.entry == 1 || walk.entry == 2)) return found[*walk.entry - 1];
  return found.size() == 1 ? found[0] : nullptr;
}

}  // namespace

std::vector<Cache> pair_caches(const Graph& graph, const ModelConfig& config, size_t logits) {
  const std::vector<Role> roles = roles_of(graph, config);
  Edges unpaired;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i] == Role::Other && !graph.inputs[i]->default_value)
      unpaired.push_back(graph.inputs[i]);
  }
  std::vector<Cache> caches;
  const auto pair = [&](const Edge* input, size_t output) {
    if (std::erase(unpaired, input) == 0) return false;
    const size_t place = std::ranges::find(graph.inputs, input) - graph.inputs.begin();
    caches.push_back({.input = place, .output = output});
    return true;
  };

  std::vector<Walk> walks;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (i != logits && !pair(namesake_of(graph.outputs[i], unpaired), i))
      walks.push_back({.output = i, .reached = {graph.results()[i]}});
  }
  // All walk at one pace, so that an input goes to the output that is nearest to it.
  while (!unpaired.empty() && !walks.empty()) {
    for (Walk& walk : walks) {
      const Type& form = graph.outputs[walk.output].declared.type;
      if (pair(input_reached(walk, form, unpaired), walk.output)) walk.reached.clear();
      walk.step();
    }
    std::erase_if(walks, [](const Walk& walk) { return walk.reached.empty(); });
  }
  if (unpaired.empty()) return caches;
  throw Error(
      str("generate cannot fill its input {} ({})", quote(unpaired[0]->name), unpaired[0]->type),
      "it fills in tokens, masks, positions, and caches that an output continues");
}

}  // namespace onnxkit
