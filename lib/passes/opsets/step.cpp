#include "passes/opsets/step.hpp"

#include "graph/edit.hpp"

namespace onnxkit {
namespace {

std::string label(const Node& node, std::string_view role) {
  return str("{}_{}", node.outputs().empty() ? node.op : node.output().name, role);
}

}  // namespace

Edge* OpsetStep::constant(std::string_view role, const Weight& value) const {
  return &node.graph().add_initializer(label(node, role), value);
}

Edge* OpsetStep::integers(std::string_view role, const Ints& values) const {
  return constant(role, vector_of(values));
}

Edge* OpsetStep::op(const std::string& name, const std::vector<Edge*>& inputs,
                    Attributes attributes) const {
  Node& added = node.graph().add_node(name, version, inputs, &node);
  added.attributes = std::move(attributes);
  return &added.add_output(label(node, name));
}

Node& OpsetStep::successor(const std::vector<Edge*>& inputs) const {
  Node& added = node.graph().add_node(node.op, version, inputs, &node);
  added.name = node.name;
  added.attributes = node.attributes;
  added.extras = node.extras;
  return added;
}

void OpsetStep::replace(const std::vector<Edge*>& results) const {
  for (size_t i = 0; i < results.size(); ++i) {
    Edge& output = node.output(i);
    results[i]->name = output.name;
    results[i]->declared = output.declared;
    replace_uses(output, *results[i]);
  }
  node.graph().erase(node);
}

Edge* OpsetStep::in(size_t input) const {
  require(node.input(input) != nullptr, "input {} is missing", input);
  return node.input(input);
}

bool OpsetStep::wants(size_t output) const {
  return output < node.outputs().size() && !node.output(output).name.empty();
}

}  // namespace onnxkit
