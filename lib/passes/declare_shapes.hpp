// The shapes that a file notes beside its tensors.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Each of the file's notes on shapes that the facts contradict, in words.
Strings stale_shapes(Graph& graph);

/// Replaces those notes with the facts.
void declare_shapes(Graph& graph);

/// Drops the shapes that the file declares for computed tensors, after a change has outdated them.
void forget_shapes(Graph& graph);

}  // namespace onnxkit
