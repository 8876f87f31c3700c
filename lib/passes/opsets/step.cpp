#include "passes/opsets/step.hpp"

#include "core/text.hpp"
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
                    Attributes attributes, std::optional<int64_t> opset) const {
  Node& added = node.graph().add_node(name, opset.value_or(version), inputs, &node);
  added.attributes = std::move(attributes);
  return &added.add_output(label(node, name));
}

Edge* OpsetStep::cast(Edge* x, DType to) const {
  Edge* result = op("Cast", {x}, {{"to", static_cast<int64_t>(to)}}, std::max(version, node.opset));
  result->type = {to, x->type.shape};
  return result;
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
  is_replaced = true;
}

void OpsetStep::drop_unused_ends() const {
  size_t inputs = node.inputs().size();
  while (inputs > 0 && node.input(inputs - 1) == nullptr) --inputs;
  size_t outputs = node.outputs().size();
  while (outputs > 1 && !wants(outputs - 1) && node.op != "Split") --outputs;
  node.shorten(inputs, outputs);
}

Edge* OpsetStep::in(size_t input) const {
  require(node.input(input) != nullptr, "input {} is missing", input);
  return node.input(input);
}

bool OpsetStep::wants(size_t output) const {
  return output < node.outputs().size() && !node.output(output).name.empty();
}

const OpsetRule* rule_for(std::span<const OpsetRule> rules, const Node& node) {
  for (const OpsetRule& rule : rules) {
    if (rule.version == node.opset && std::ranges::count(rule.operators, node.op) > 0) return &rule;
  }
  return nullptr;
}

void Obstacles::add(const Node& node, const std::string& why) {
  nodes_.insert(&node);
  by_reason_[why].push_back(describe(node));
}

void Obstacles::refuse(int64_t opset) const {
  if (nodes_.empty()) return;
  std::string text = str("{} cannot move to opset {}", plural(std::ssize(nodes_), "node"), opset);
  for (const auto& [why, nodes] : by_reason_) text += str("\n  {}: {}", join(nodes, ", "), why);
  throw Error(text,
              "choose an opset nearer to the model's; fixing its sizes with --dim may help too");
}

}  // namespace onnxkit
