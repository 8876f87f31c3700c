#include "passes/private_operators/standardise.hpp"

#include "graph/edit.hpp"
#include "passes/functions.hpp"
#include "passes/private_operators/translate.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

bool is_private(const Node& node) {
  static const Strings names = private_operator_names();
  return !newest_opset(domain_of(node.op)) || came_early(node) ||
         std::ranges::binary_search(names, node.op);
}

}  // namespace

std::optional<OpsetNeed> spell_out_private_operators(Module& module) {
  inline_functions(module, Inlining::Private);
  remove_dead_code(*module.graph);
  std::optional<OpsetNeed> highest;
  for_each_node(*module.graph, [&](const Node& node) {
    const auto function = is_private(node) ? translate_private(module, node).function : nullptr;
    if (function && (!highest || function->opsets.at("") > highest->opset))
      highest = {function->opsets.at(""), describe(node)};
  });
  return highest;
}

void require_standard(Module& module) {
  for_each_node(*module.graph, [&](const Node& node) {
    if (!is_private(node)) return;
    const std::string obstacle = translate_private(module, node).obstacle;
    throw Error(
        str("{} has no standard form{}{}", describe(node), obstacle.empty() ? "" : ": ", obstacle),
        "onnxkit ops lists the private operators that have one");
  });
  std::erase_if(module.opsets, [](const auto& entry) { return !newest_opset(entry.first); });
}

}  // namespace onnxkit
