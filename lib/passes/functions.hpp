// Operators that are defined by a graph: a model's own functions, ONNX's, and the translations
// of private operators.
#pragma once

#include "core/limits.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// The function that the node stands for: the model's own, or else the translation or the
/// definition of an operator that has no code here. Null for any other node.
std::shared_ptr<const Function> function_for(const Module& module, const Node& node);

/// Replaces the node by the function's body.
void inline_call(Module& module, Node& call, const Function& function);

enum class Inlining : std::uint8_t {
  /// For running: some nodes may then be of a newer opset than the module.
  All,
  /// All but the private operators that need a newer opset, since a file can have only one.
  Storable,
  /// The model's own functions, and the private operators that its opset can express.
  Private,
  /// The model's own functions.
  Local,
};

/// Replaces calls by their functions' bodies.
void inline_functions(Module& module, Inlining which = Inlining::All);

}  // namespace onnxkit
