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

/// Works out each edge's fact from those of the inputs and initializers: its type, its shape and,
/// for a small tensor that follows from constants and sizes, its value.
Inferred infer(Module& module);

}  // namespace onnxkit
