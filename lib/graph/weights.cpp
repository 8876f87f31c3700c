#include "graph/weights.hpp"

namespace onnxkit {
namespace {

using Visit = FunctionRef<void(const std::string&, const Weight&)>;

void for_each_weight(const Graph& graph, Visit visit) {
  for (const Edge& edge : graph.edges()) {
    if (edge.is_initializer()) visit(edge.name, *edge.constant);
    if (edge.default_value) visit(edge.name, *edge.default_value);
  }
  for (const Node& node : graph.nodes()) {
    for (const Attribute& attribute : node.attributes) {
      const auto* weight = std::get_if<Weight>(&attribute.content);
      if (weight == nullptr) continue;
      const std::string& owner = node.outputs().empty() ? node.name : node.output().name;
      visit(node.op == "Constant" ? owner : owner + "." + attribute.name, *weight);
    }
    for (const Subgraph& inner : node.subgraphs) for_each_weight(*inner.graph, visit);
  }
}

}  // namespace

void for_each_weight(const Module& module, Visit visit) {
  for_each_weight(*module.graph, visit);
  for (const auto& function : module.functions) for_each_weight(function->body, visit);
}

int64_t weight_bytes(const Module& module) {
  int64_t total = 0;
  for_each_weight(module, [&](const std::string&, const Weight& weight) {
    total = checked_add(total, weight.byte_size());
  });
  return total;
}

}  // namespace onnxkit
