// The table of all operators that onnxkit implements.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// Sorted by name.
const Operators& all_operators();

/// The operator of that name in any opset, or null.
const Operator* find_operator(std::string_view name);

/// The operator that runs the node in its opset, or null.
const Operator* find_operator(const Node& node);

/// What plans and profiles call the code that runs the node: "plain" unless it is lowered.
std::string kernel_name(const Node& node);

}  // namespace onnxkit
