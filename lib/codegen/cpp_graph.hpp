#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// A graph as calls to the builder `g`.
struct GraphSource {
  /// One for each module scope, each before its first use.
  std::string functions;
  /// The statements that make the whole graph with them.
  std::string statements;
  /// A model that holds just the weights that they ask for.
  Module weights;
};

GraphSource graph_source(const Graph& graph);

}  // namespace onnxkit
