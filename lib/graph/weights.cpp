#include "graph/weights.hpp"

namespace onnxkit {
namespace {

void for_each_weight(const Graph& graph, FunctionRef<void(const Weight&)> visit) {
  for (const Edge& edge : graph.edges()) {
    if (edge.is_initializer()) visit(*edge.constant);
    if (edge.default_value) visit(*edge.default_value);
  }
  for (const Node& node : graph.nodes()) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* weight = std::get_if<Weight>(&attribute.content)) visit(*weight);
    }
    for (const Subgraph& inner : node.subgraphs) for_each_weight(*inner.graph, visit);
  }
}

}  // namespace

void for_each_weight(const Module& module, FunctionRef<void(const Weight&)> visit) {
  for_each_weight(*module.graph, visit);
  for (const auto& function : module.functions) for_each_weight(function->body, visit);
}

}  // namespace onnxkit
