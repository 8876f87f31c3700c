#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph/module.hpp"

namespace onnxkit {

struct Inferred {
  struct OfGraph {
    /// What the graph's nodes check when they run, and symbols could not prove.
    Guards checked;
    /// What the facts rest on besides: that no computed size is 0, which Reshape reads as "copy".
    Guards granted;
  };
  std::unordered_map<const Graph*, OfGraph> guards;
  /// Nodes whose shape rules have more to say or to check once they see actual values.
  std::unordered_set<const Node*> undecided;
  /// Multiply-adds of each node that does any.
  std::map<const Node*, Dim> macs;
  /// Nodes whose inputs or attributes are invalid; their outputs are left unknown.
  std::vector<Error> problems;

  /// Throws the first problem.
  void require_valid() const;
};

/// When a computed Reshape size may be taken not to be zero.
enum class Assume : std::uint8_t { Always, IfHarmless };

/// Works out each edge's fact from those of the inputs and initializers: its type, its shape and,
/// for a small tensor that follows from constants and sizes, its value.
/// `prepare` may change each node of the main graph just before its turn.
Inferred infer(Module& module, Assume assume = Assume::Always,
               const std::function<void(Node&)>& prepare = {});

/// The same for one new node, with no assumptions.
void infer_node(const Node& node);

}  // namespace onnxkit
