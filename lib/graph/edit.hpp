// Changes to a graph that keep its meaning.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Makes every reader of `edge`, graph outputs included, read `replacement`.
void replace_uses(Edge& edge, Edge& replacement);

/// Whether nothing reads any of its outputs.
bool is_unused(const Node& node);

/// Removes the nodes and initializers that no output depends on, in subgraphs too.
/// Returns the number of nodes removed.
int64_t remove_dead_code(Graph& graph);

/// Puts every node after those that it depends on, and otherwise keeps the order. A cycle is cut at
/// one of its edges, which loses its producer; the result is then a node that was in one.
const Node* sort_nodes(Graph& graph);

/// Turns the inputs that have a default into initializers.
void freeze_defaults(Graph& graph);

}  // namespace onnxkit
