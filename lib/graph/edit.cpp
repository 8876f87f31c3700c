#include "graph/edit.hpp"

#include <unordered_map>

namespace onnxkit {

void replace_uses(Edge& edge, Edge& replacement) {
  if (&edge == &replacement) return;
  while (!edge.readers.empty()) {
    Node& reader = *edge.readers.front();
    for (size_t i = 0; i < reader.inputs().size(); ++i) {
      if (reader.input(i) == &edge) reader.set_input(i, &replacement);
    }
  }
}

int64_t remove_dead_code(Graph& graph) {
  int64_t removed = 0;
  for (auto next = graph.nodes().end(); next != graph.nodes().begin();) {
    Node& node = *std::prev(next);
    if (std::ranges::all_of(node.outputs(),
                            [](const Edge* edge) { return edge->readers.empty(); })) {
      graph.erase(node);
      ++removed;
      continue;
    }
    for (const Subgraph& inner : node.subgraphs) removed += remove_dead_code(*inner.graph);
    --next;
  }
  for (Edge& edge : graph.edges()) {
    if (edge.is_initializer() && edge.readers.empty()) edge.constant.reset();
  }
  return removed;
}

void sort_nodes(Graph& graph) {
  // A depth-first search with its own stack, since chains of nodes can be very long.
  std::unordered_map<const Node*, bool> placed;  // false while on the stack
  std::vector<std::pair<Node*, std::vector<Edge*>>> stack;
  std::vector<Node*> order;
  const auto visit = [&](Node& node) {
    const auto [entry, is_new] = placed.try_emplace(&node, false);
    if (is_new) stack.emplace_back(&node, node.dependencies());
    if (!is_new && !entry->second) {
      fail("the graph has a cycle: {} depends on its own output", describe(node));
    }
  };
  for (Node& root : graph.nodes()) {
    visit(root);
    while (!stack.empty()) {
      auto& [node, waiting] = stack.back();
      if (waiting.empty()) {
        placed[node] = true;
        order.push_back(node);
        stack.pop_back();
        continue;
      }
      const Edge* edge = waiting.back();
      waiting.pop_back();
      if (edge->graph == &graph && edge->producer != nullptr) visit(*edge->producer);
    }
  }
  graph.reorder(order);
}

void freeze_defaults(Graph& graph) {
  for (Edge* input : graph.inputs) {
    if (!input->default_value) continue;
    static_cast<Fact&>(*input) = Fact::of(*input->default_value);
    input->default_value.reset();
  }
  std::erase_if(graph.inputs, [](const Edge* input) { return input->is_initializer(); });
}

}  // namespace onnxkit
