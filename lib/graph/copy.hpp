// Copying graphs, whole or into one another.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// A subgraph's copy goes on reading the original's outer edges.
std::unique_ptr<Graph> copy_graph(const Graph& graph);

/// Copies the nodes of `body` in front of `before`, with `arguments` as its inputs.
/// Returns the edges that supply its outputs.
std::vector<Edge*> splice_graph(const Graph& body, const std::vector<Edge*>& arguments,
                                Node& before);

/// Copies the function's body into `into`, in front of `before` or else last, with the attributes
/// of `call` and with `arguments` as its inputs. Returns the edges that supply its outputs.
std::vector<Edge*> instantiate(const Function& function, const Node& call,
                               const std::vector<Edge*>& arguments, Graph& into,
                               const Node* before);

}  // namespace onnxkit
