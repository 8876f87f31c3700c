#pragma once

#include "graph/module.hpp"

namespace onnxkit {

struct Inferred {
  /// The facts hold only while none of these sizes is zero, which a Reshape would read as "copy".
  Dims assumed_nonzero;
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
Inferred infer(Module& module, Assume assume = Assume::Always);

/// The same for one new node, with no assumptions.
void infer_node(const Node& node);

}  // namespace onnxkit
