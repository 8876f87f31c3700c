// Finding tensors by name, and cutting a graph at them.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// An input, a weight or a node's output in the main graph. The refusal gives the nearest names.
Edge& tensor_named(Graph& graph, const std::string& name);

/// Makes these tensors the graph's outputs.
void select_outputs(Graph& graph, const Strings& names);

/// Keeps only what lies between the tensors. With no `from` it starts at the inputs, and with no
/// `to` it ends at the outputs. Refuses a cut that needs more inputs, and names them.
void extract(Module& module, const Strings& from, const Strings& to);

}  // namespace onnxkit
