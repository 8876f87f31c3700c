// Cutting an exported graph down to what generation runs.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Keeps the outputs at these places, in this order, and the nodes that they need.
void keep_outputs(Graph& graph, const std::vector<size_t>& places);

/// Gives a merged decoder's switch a value, which leaves one of its branches in the place of both.
void take_branch(Module& module, Edge& switch_input, bool value);

/// A graph that was merged takes the inputs of both its branches.
void drop_unread_inputs(Graph& graph);

}  // namespace onnxkit
