// Operators that are defined by a graph: a model's own functions, and ONNX's.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Far beyond any exporter's nesting; it is what ends a recursive function.
inline constexpr int kMaxCallDepth = 64;

/// The function that the node stands for: the model's own, or else ONNX's definition of an
/// operator that has no code here. Null for any other node.
std::shared_ptr<const Function> function_for(const Module& module, const Node& node);

/// Replaces every call by the function's body.
void inline_functions(Module& module);

}  // namespace onnxkit
