#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace onnxkit {

/// A value for each edge of one graph, at first `T{}`. Unlike a hash table it is read in the order
/// of the graph, so the cost per node stays the same once a graph outgrows the cache.
template <class T>
class EdgeTable {
 public:
  /// The edges must all be there already.
  explicit EdgeTable(const Graph& graph) : graph_(&graph), values_(graph.edges().size()) {}

  /// False for an edge of an enclosing graph.
  bool covers(const Edge& edge) const { return edge.graph == graph_; }

  T& operator[](const Edge& edge) { return values_.at(edge.index); }
  const T& operator[](const Edge& edge) const { return values_.at(edge.index); }

 private:
  const Graph* graph_;
  std::vector<T> values_;
};

}  // namespace onnxkit
