#include "passes/repair.hpp"

#include "core/text.hpp"
#include "formats/onnx/opset.hpp"
#include "passes/infer.hpp"
#include "passes/opsets/change.hpp"
#include "passes/opsets/step.hpp"
#include "passes/schema_checks.hpp"

namespace onnxkit {
namespace {

bool changes_meaning(const Schema& version) {
  // Resize's rule only turns empty inputs into ones that are left out.
  return std::ranges::any_of(upward_rules(), [&](const OpsetRule& rule) {
    return rule.version == version.since && std::ranges::count(rule.operators, version.op) > 0 &&
           (version.op != "Resize" || version.since != 13);
  });
}

/// The opset that a node which does not fit its own was evidently written for.
std::optional<int64_t> intended_opset(const Node& node) {
  const Schema* own = domain_of(node.op).empty() ? schema_of(node.op, node.opset) : nullptr;
  if (own == nullptr || node.opset < kOldestOpset || !misfit(node, *own)) return std::nullopt;
  if (own->is_deprecated)
    return own == versions_of(node.op).data() ? std::nullopt : std::optional(own->since - 1);
  for (const Schema& later : versions_of(node.op)) {
    if (later.since <= node.opset) continue;
    if (changes_meaning(later)) break;
    if (!misfit(node, later)) return later.since;
  }
  return std::nullopt;
}

/// Returns the nodes that it has given another opset.
Strings move_to_intended_opsets(Module& module) {
  Strings moved;
  infer(module);
  for_each_graph(*module.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (domain_of(node.op).empty() && !node.inputs().empty() && node.inputs().back() == nullptr)
        OpsetStep{node, node.opset, node.opset}.drop_unused_ends();
      const std::optional<int64_t> opset = intended_opset(node);
      if (!opset) continue;
      node.opset = *opset;
      moved.push_back(describe(node));
    }
  });
  return moved;
}

void repair_nodes(Module& module) {
  if (!module.opsets.contains("")) return;
  Module mended = module.clone();
  const Strings moved = move_to_intended_opsets(mended);
  try {
    if (!moved.empty()) {
      raise_opset(mended, module.opsets.at(""));
      lower_opset(mended, module.opsets.at(""));
      mended.ir_version = module.ir_version;
      note("rewrote {} to fit the model's opset, such as {}", plural(std::ssize(moved), "node"),
           moved[0]);
    }
    module = std::move(mended);
  } catch (const Error& error) {
    warn("some nodes do not fit the model's opset, and stay so: {}", error.what());
  }
}

}  // namespace

void repair(Module& module) {
  repair_nodes(module);
  std::set<std::pair<std::string, std::string>> seen;
  if (std::erase_if(module.metadata,
                    [&](const auto& entry) { return !seen.insert(entry).second; }) > 0)
    note("dropped metadata that was there twice");
  if (module.ir_version <= 0) module.ir_version = first_ir_version_with(module.opsets);
}

}  // namespace onnxkit
