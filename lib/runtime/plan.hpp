// A schedule bound to memory: running it only calls kernels.
#pragma once

#include <deque>

#include "ops/interpreter.hpp"
#include "ops/run_state.hpp"
#include "runtime/schedule.hpp"

namespace onnxkit {

/// Time spent in one node, summed over runs.
struct NodeTime {
  std::string name, op;
  int64_t macs = 0;
  double seconds = 0;
};
using Profile = std::vector<NodeTime>;

/// Memory for activations that several plans use in turn.
struct Arena {
  std::shared_ptr<void> memory;
  int64_t size = 0;
};

class Plan {
 public:
  /// Replaces the arena's memory if it is too small. Plans made before keep the old.
  Plan(const Graph& graph, std::span<const Value> inputs, Engine engine, RunState& state,
       Arena& arena);

  /// Whether the inputs have the types and shapes that this was made for.
  bool fits(std::span<const Value> inputs) const;
  /// Reuses those tensors in `outputs` that have the right type and shape.
  void run(std::span<const Value> inputs, std::span<NamedValue> outputs, Profile* profile);

 private:
  struct Step {
    const Node* node;
    int64_t macs;
    std::vector<Value> inputs, outputs;
    Launch launch;
  };

  Value value_of(const Schedule& schedule, const Edge* edge) const;
  void add_dynamic(const Schedule& schedule, int64_t index, Step& step);
  void copy_into(const Tensor& from, Tensor& to) const;

  const Graph& graph_;
  Scope scope_;
  std::shared_ptr<void> memory_;
  /// None stands for a value that is not in the arena, but in the scope.
  std::vector<Value> inputs_, outputs_;
  std::deque<Step> steps_;
};

}  // namespace onnxkit
