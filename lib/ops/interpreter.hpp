#pragma once

#include <unordered_map>

#include "ops/operator.hpp"

namespace onnxkit {

/// The values of one run of one graph.
class Scope final : public Context {
 public:
  Scope(Engine chosen, RunState& run_state, const Scope* outer = nullptr);

  std::vector<Value> run(const Graph& subgraph, std::vector<Value> inputs) override;
  std::vector<Value> execute(const Graph& graph, std::vector<Value> inputs);
  /// Evaluates the node on values that are here, and adds its results.
  void execute(const Node& node);

  void bind(const Edge& edge, Value value) { values_[&edge] = std::move(value); }
  void release(const Edge& edge) { values_.erase(&edge); }
  Value value_of(const Edge& edge) const;

 private:
  std::vector<Value> values_of(const std::vector<Edge*>& edges) const;

  const Scope* outer_;
  std::unordered_map<const Edge*, Value> values_;
};

/// Runs a graph as written, node by node, with no rewrites: the oracle for everything faster.
/// `inputs` follows `graph.inputs`. Functions must have been inlined.
std::vector<Value> interpret(const Graph& graph, std::vector<Value> inputs, Engine engine = {});

}  // namespace onnxkit
