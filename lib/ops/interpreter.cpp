#include "ops/interpreter.hpp"

#include "graph/edge_table.hpp"
#include "ops/apply.hpp"
#include "ops/run_state.hpp"
#include "ops/table.hpp"

namespace onnxkit {

Scope::Scope(Engine chosen, RunState& run_state, Scope* outer) : Context(chosen), outer_(outer) {
  state = &run_state;
}

std::vector<Value> Scope::run(const Graph& subgraph, std::vector<Value> inputs) {
  state->stop_if_due();
  return Scope(engine, *state, this).execute(subgraph, std::move(inputs));
}

std::vector<Value> Scope::execute(const Graph& graph, std::vector<Value> inputs) {
  require(inputs.size() == graph.inputs.size(), "the graph takes {} inputs, but gets {}",
          graph.inputs.size(), inputs.size());
  graph.guards.check(state->sizes);
  for (size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs[i]] = std::move(inputs[i]);
  EdgeTable<const Node*> last_reader(graph);
  const auto read_by = [&](const Node* reader, const std::vector<Edge*>& edges) {
    for (const Edge* edge : edges) {
      if (last_reader.covers(*edge)) last_reader[*edge] = reader;
    }
  };
  for (const Node& node : graph.nodes()) read_by(&node, node.dependencies());
  read_by(nullptr, graph.results());
  for (const Node& node : graph.nodes()) {
    state->stop_if_due();
    const auto is_last_read = [&](const Edge& edge) {
      return last_reader.covers(edge) && last_reader[edge] == &node;
    };
    with_context([&] { return describe(node); }, [&] { execute(node, is_last_read); });
    for (const Edge* edge : node.dependencies()) {
      if (is_last_read(*edge)) values_.erase(edge);
    }
  }
  std::vector<Value> results;
  for (const Edge* edge : graph.results()) {
    Value spare;
    Value& value = value_of(*edge, spare);
    const bool is_spent = !value.is_tensor() && edge->graph == &graph &&
                          std::ranges::count(graph.results(), edge) == 1;
    results.push_back(is_spent ? std::exchange(value, {}) : value);
  }
  return results;
}

void Scope::execute(const Node& node, FunctionRef<bool(const Edge&)> is_last_read) {
  const Operator* op = find_operator(node);
  require(op != nullptr, "the operator is not supported");
  std::vector<Value> spares(node.inputs().size());
  Arguments arguments = arguments_of(spares);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Edge* edge = node.input(i);
    if (edge == nullptr) continue;
    arguments[i].value = &value_of(*edge, spares[i]);
    arguments[i].is_spent = !arguments[i].value->is_tensor() && !state->observe &&
                            is_last_read(*edge) &&
                            std::ranges::count(node.dependencies(), edge) == 1;
  }
  std::vector<Value> results = evaluate(*op, node, arguments, *this);
  if (state->progress != nullptr && outer_ == nullptr) state->progress->advance(1);
  if (state->observe) {
    const Inputs inputs(arguments);
    state->observe(node, std::vector<Value>(inputs.begin(), inputs.end()), results);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.output(i).readers.empty()) values_[&node.output(i)] = std::move(results[i]);
  }
}

Value& Scope::value_of(const Edge& edge, Value& spare) {
  if (edge.is_initializer()) return spare = edge.constant->load();
  const auto found = values_.find(&edge);
  if (found != values_.end()) return found->second;
  require(outer_ != nullptr, "the tensor '{}' has no value", edge.name);
  return outer_->value_of(edge, spare);
}

std::vector<Value> interpret(const Graph& graph, std::vector<Value> inputs, Engine engine) {
  RunState state;
  return Scope(engine, state).execute(graph, std::move(inputs));
}

}  // namespace onnxkit
