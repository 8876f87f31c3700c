// What is left of a graph to do once its inputs' shapes are given, and where each tensor goes.
#pragma once

#include <unordered_map>

#include "ops/operator.hpp"

namespace onnxkit {

struct Schedule {
  struct Slot : Fact {
    /// A tensor in the arena has the slot that owns its memory here: itself, unless it is a view.
    Slot* storage = nullptr;
    int64_t offset = 0;
    /// The last task that needs the value or, for an owner, its memory.
    int64_t last_use = -1;

    /// Neither constant nor in the arena: it is allocated as the run finds its size.
    bool is_dynamic() const { return !constant && storage == nullptr; }
  };

  struct Task {
    const Node* node;
    const Operator* op;
    bool is_dynamic;
    int64_t macs;
  };

  /// Evaluates all that follows from constants and shapes. `inputs` follows `graph.inputs`.
  Schedule(const Graph& graph, std::span<const Value> inputs, Context& context);
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  /// Null for an initializer, which is its own fact.
  const Slot* find(const Edge* edge) const;

  std::unordered_map<const Edge*, Slot> slots;
  std::vector<Task> tasks;
  int64_t arena_bytes = 0;

 private:
  void add(const Node& node, Context& context);
  void drop_unused(const Graph& graph);
  void place(const Graph& graph);
};

}  // namespace onnxkit
