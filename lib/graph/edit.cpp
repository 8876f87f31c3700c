#include "graph/edit.hpp"

#include <unordered_map>

#include "graph/edge_table.hpp"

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

bool is_unused(const Node& node) {
  return std::ranges::all_of(node.outputs(),
                             [](const Edge* edge) { return edge->readers.empty(); });
}

int64_t remove_dead_code(Graph& graph) {
  int64_t removed = 0;
  for (auto next = graph.nodes().end(); next != graph.nodes().begin();) {
    Node& node = *std::prev(next);
    if (is_unused(node)) {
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

namespace {

bool is_sorted(const Graph& graph) {
  enum class State : std::uint8_t { Waiting, Made };
  EdgeTable<State> states(graph);
  const auto is_waiting = [&](const Edge* edge) {
    return states.covers(*edge) && edge->producer != nullptr && states[*edge] == State::Waiting;
  };
  for (const Node& node : graph.nodes()) {
    if (std::ranges::any_of(node.dependencies(), is_waiting)) return false;
    for (const Edge* output : node.outputs()) states[*output] = State::Made;
  }
  return true;
}

}  // namespace

const Node* sort_nodes(Graph& graph) {
  if (is_sorted(graph)) return nullptr;
  // A depth-first search with its own stack, since chains of nodes can be very long.
  std::unordered_map<const Node*, bool> placed;  // false while on the stack
  std::vector<std::pair<Node*, std::vector<Edge*>>> stack;
  std::vector<Node*> order;
  const Node* in_cycle = nullptr;
  // Returns whether the node closes a cycle.
  const auto visit = [&](Node& node) {
    const auto [entry, is_new] = placed.try_emplace(&node, false);
    if (is_new) stack.emplace_back(&node, node.dependencies());
    return !is_new && !entry->second;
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
      Edge* edge = waiting.back();
      waiting.pop_back();
      if (edge->graph != &graph || edge->producer == nullptr || !visit(*edge->producer)) continue;
      in_cycle = edge->producer;
      replace_uses(*edge, graph.add_edge(edge->name));
    }
  }
  graph.reorder(order);
  return in_cycle;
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
