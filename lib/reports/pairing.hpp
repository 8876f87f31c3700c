#pragma once

#include <unordered_map>

#include "graph/graph.hpp"

namespace onnxkit {

/// Which node of one graph is which of another: by name where it is kept, and otherwise by operator
/// and by place among the nodes already paired.
class Pairing {
 public:
  Pairing(const Graph& a, const Graph& b);

  /// The counterpart in the other graph, or null.
  const Node* twin(const Node& node) const;
  const Edge* twin(const Edge& edge) const;

 private:
  void pair(const Node& a, const Node& b);
  void pair_by_name(const Graph& a, const Graph& b);
  void pair_by_inputs(const Graph& a);
  void pair_by_readers(const Graph& a);
  bool is_free(const Node* candidate, const Node& like) const;

  std::unordered_map<const Node*, const Node*> nodes_;
  std::unordered_map<const Edge*, const Edge*> edges_;
};

}  // namespace onnxkit
