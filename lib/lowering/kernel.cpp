#include "lowering/kernel.hpp"

#include "ops/table.hpp"
#include "passes/infer.hpp"

namespace onnxkit {

const Operator& plain_operator(const Node& node) { return *find_operator(node.op); }

Edge& add_lowered_node(const Node& before, std::string label, const std::vector<Edge*>& inputs,
                       std::shared_ptr<const Operator> op) {
  Node& node = before.graph().add_node(std::move(label), before.opset, inputs, &before);
  node.kernel = std::move(op);
  Edge& result = node.add_output(before.output().name);
  infer_node(node);
  return result;
}

std::shared_ptr<const Node> attributes_of(const Node& node) {
  const auto graph = std::make_shared<Graph>();
  Node& copy = graph->add_node(node.op, node.opset, {});
  copy.attributes = node.attributes;
  return {graph, &copy};
}

}  // namespace onnxkit
