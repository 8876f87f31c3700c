#include "passes/opsets/raise.hpp"

#include "formats/onnx/opset.hpp"
#include "passes/infer.hpp"
#include "passes/opsets/step.hpp"

namespace onnxkit {
namespace {

const OpsetRule* rule_for(const Node& node, int64_t version) {
  for (const OpsetRule& rule : upward_rules()) {
    if (rule.version == version && std::ranges::count(rule.operators, node.op) > 0) return &rule;
  }
  return nullptr;
}

/// The nodes of ai.onnx from before `version`, at any depth.
std::vector<Node*> nodes_before(Module& module, int64_t version) {
  std::vector<Node*> nodes;
  for_each_graph(*module.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (domain_of(node.op).empty() && node.opset < version) nodes.push_back(&node);
    }
  });
  return nodes;
}

}  // namespace

void raise_opset(Module& module, int64_t opset) {
  require_known_opset(opset);
  for (int64_t version = kOldestRaisedOpset + 1; version <= opset; ++version) {
    const std::vector<Node*> nodes = nodes_before(module, version);
    // Rules ask for types, also of what earlier rules have added.
    if (std::ranges::any_of(nodes, [&](const Node* node) { return rule_for(*node, version); }))
      infer(module);
    for (Node* node : nodes) {
      node->opset = version;
      const OpsetRule* rule = rule_for(*node, version);
      if (rule == nullptr) continue;
      with_context([&] { return str("{} cannot move to opset {}", describe(*node), version); },
                   [&] { rule->apply({.node = *node, .version = version, .target = opset}); });
    }
  }
  module.opsets[""] = opset;
  module.ir_version = std::max(module.ir_version, first_ir_version_with(opset));
}

}  // namespace onnxkit
