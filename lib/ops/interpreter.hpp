#pragma once

#include <unordered_map>

#include "ops/operator.hpp"

namespace onnxkit {

/// The values of one run of one graph.
class Scope final : public Context {
 public:
  Scope(Engine chosen, RunState& run_state, Scope* outer = nullptr);

  std::vector<Value> run(const Graph& subgraph, std::vector<Value> inputs) override;
  std::vector<Value> execute(const Graph& graph, std::vector<Value> inputs);

 private:
  /// Evaluates the node, and adds its results. `is_last_read` tells which inputs it may use up.
  void execute(const Node& node, FunctionRef<bool(const Edge&)> is_last_read);
  /// An initializer is loaded into `spare`.
  Value& value_of(const Edge& edge, Value& spare);

  Scope* outer_;
  std::unordered_map<const Edge*, Value> values_;
};

/// Runs a graph as written, node by node, with no rewrites: the oracle for everything faster.
/// `inputs` follows `graph.inputs`. Functions must have been inlined.
std::vector<Value> interpret(const Graph& graph, std::vector<Value> inputs, Engine engine = {});

}  // namespace onnxkit
