#include "ops/interpreter.hpp"

#include "graph/edge_table.hpp"
#include "ops/apply.hpp"
#include "ops/run_state.hpp"
#include "ops/table.hpp"

namespace onnxkit {

Scope::Scope(Engine chosen, RunState& run_state, const Scope* outer)
    : Context(chosen), outer_(outer) {
  state = &run_state;
}

std::vector<Value> Scope::run(const Graph& subgraph, std::vector<Value> inputs) {
  state->check_deadline();
  return Scope(engine, *state, this).execute(subgraph, std::move(inputs));
}

std::vector<Value> Scope::execute(const Graph& graph, std::vector<Value> inputs) {
  require(inputs.size() == graph.inputs.size(), "the graph takes {} inputs, but gets {}",
          graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) bind(*graph.inputs[i], std::move(inputs[i]));
  EdgeTable<const Node*> last_reader(graph);
  const auto read_by = [&](const Node* reader, const std::vector<Edge*>& edges) {
    for (const Edge* edge : edges) {
      if (last_reader.covers(*edge)) last_reader[*edge] = reader;
    }
  };
  for (const Node& node : graph.nodes()) read_by(&node, node.dependencies());
  read_by(nullptr, graph.results());
  for (const Node& node : graph.nodes()) {
    state->check_deadline();
    with_context([&] { return describe(node); }, [&] { execute(node); });
    for (const Edge* edge : node.dependencies()) {
      if (last_reader.covers(*edge) && last_reader[*edge] == &node) release(*edge);
    }
  }
  return values_of(graph.results());
}

void Scope::execute(const Node& node) {
  const Operator* op = find_operator(node);
  require(op != nullptr, "the operator is not supported");
  const std::vector<Value> inputs = values_of(node.inputs());
  std::vector<Value> results = evaluate(*op, node, inputs, *this);
  if (state->observe) state->observe(node, inputs, results);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.output(i).readers.empty()) bind(node.output(i), std::move(results[i]));
  }
}

Value Scope::value_of(const Edge& edge) const {
  if (edge.is_initializer()) return edge.constant->load();
  const auto found = values_.find(&edge);
  if (found != values_.end()) return found->second;
  require(outer_ != nullptr, "the tensor '{}' has no value", edge.name);
  return outer_->value_of(edge);
}

std::vector<Value> Scope::values_of(const std::vector<Edge*>& edges) const {
  std::vector<Value> values;
  values.reserve(edges.size());
  for (const Edge* edge : edges) values.push_back(edge != nullptr ? value_of(*edge) : Value());
  return values;
}

std::vector<Value> interpret(const Graph& graph, std::vector<Value> inputs, Engine engine) {
  RunState state;
  return Scope(engine, state).execute(graph, std::move(inputs));
}

}  // namespace onnxkit
