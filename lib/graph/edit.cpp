#include "graph/edit.hpp"

#include <unordered_map>

#include "graph/edge_table.hpp"
#include "graph/input_axes.hpp"

namespace onnxkit {

namespace {

/// A position at which `reader` reads `edge`. A node may have thousands of inputs, which a pass
/// replaces one after another; so the search spreads out from where the last one ended.
size_t position_of(const Edge& edge, const Node& reader) {
  constexpr size_t kShortList = 16;
  const std::vector<Edge*>& inputs = reader.inputs();
  if (inputs.size() <= kShortList) return std::ranges::find(inputs, &edge) - inputs.begin();
  thread_local size_t last = 0;
  const size_t start = last % inputs.size();
  for (size_t distance = 0;; ++distance) {
    for (const size_t place : {start + distance, start + inputs.size() - distance}) {
      last = place % inputs.size();
      if (inputs[last] == &edge) return last;
    }
  }
}

}  // namespace

void replace_uses(Edge& edge, Edge& replacement) {
  if (&edge == &replacement) return;
  while (!edge.readers.empty()) {
    Node& reader = *edge.readers.front();
    reader.set_input(position_of(edge, reader), &replacement);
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
    if (edge.is_initializer() && edge.readers.empty() && !edge.is_annotation) edge.constant.reset();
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
  settle_guards_on_defaults(graph);
  for (Edge* input : graph.inputs) {
    if (!input->default_value) continue;
    static_cast<Fact&>(*input) = Fact::of(*input->default_value);
    input->default_value.reset();
  }
  std::erase_if(graph.inputs, [](const Edge* input) { return input->is_initializer(); });
}

}  // namespace onnxkit
