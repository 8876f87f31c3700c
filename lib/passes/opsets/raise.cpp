#include "formats/onnx/opset.hpp"
#include "passes/infer.hpp"
#include "passes/opsets/change.hpp"
#include "passes/opsets/step.hpp"

namespace onnxkit {
namespace {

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
  Obstacles obstacles;
  for (int64_t version = kOldestOpset + 1; version <= opset; ++version) {
    const std::vector<Node*> nodes = nodes_before(module, version);
    const auto has_rule = [&](const Node* node) {
      return std::ranges::any_of(upward_rules(), [&](const OpsetRule& rule) {
        return rule.version == version && std::ranges::count(rule.operators, node->op) > 0;
      });
    };
    // Rules ask for types, also of what earlier rules have added.
    if (std::ranges::any_of(nodes, has_rule)) infer(module);
    for (Node* node : nodes) {
      if (obstacles.has(*node)) continue;
      node->opset = version;
      try {
        if (const OpsetRule* rule = rule_for(upward_rules(), *node))
          rule->apply({.node = *node, .version = version, .target = opset});
      } catch (const Error& error) {
        node->opset = version - 1;
        obstacles.add(*node, error.what());
      }
    }
  }
  obstacles.refuse(opset);
  module.opsets[""] = opset;
  module.ir_version = std::max(module.ir_version, first_ir_version_with(module.opsets));
}

}  // namespace onnxkit
