#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// Runs a graph as written, node by node, with no rewrites: the oracle for everything faster.
/// `inputs` follows `graph.inputs`. Functions must have been inlined.
std::vector<Value> interpret(const Graph& graph, std::vector<Value> inputs, Engine engine = {});

}  // namespace onnxkit
