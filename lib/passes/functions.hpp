// Operators that are defined by a graph: a model's own functions, and ONNX's.
#pragma once

#include "core/limits.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// The function that the node stands for: the model's own, or else ONNX's definition of an
/// operator that has no code here. Null for any other node.
std::shared_ptr<const Function> function_for(const Module& module, const Node& node);

enum class Inlining : std::uint8_t { All, Local };

/// Replaces every call, or only each of the model's own functions, by the function's body.
void inline_functions(Module& module, Inlining which = Inlining::All);

}  // namespace onnxkit
