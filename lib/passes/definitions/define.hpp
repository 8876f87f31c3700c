// Standard operators, spelled in older and simpler ones. A definition runs an operator that has no
// code of its own, and takes a node into an opset that lacks its operator or one of its options.
#pragma once

#include "passes/private_operators/translate.hpp"

namespace onnxkit {

bool has_definition(std::string_view op);

/// Written in `opset`, or the first one after it that can express it. Relies on inferred facts.
Translated define(const Node& node, int64_t opset);

}  // namespace onnxkit
