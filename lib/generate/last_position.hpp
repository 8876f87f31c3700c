// Sparing a decoder the logits that nobody reads.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Makes the nodes at the end of the graph that treat each position alone work on the last one
/// only. The output then has fewer rows, and the same last row; no other output changes. It takes
/// the facts that `infer` left, and leaves them stale.
void keep_last_position(Graph& graph, size_t output);

}  // namespace onnxkit
