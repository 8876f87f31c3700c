#include "passes/functions.hpp"

#include "formats/onnx/schema.hpp"
#include "graph/copy.hpp"
#include "graph/edit.hpp"
#include "ops/table.hpp"
#include "passes/definitions/define.hpp"
#include "passes/infer.hpp"
#include "passes/private_operators/translate.hpp"
#include "passes/typed_constants.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

std::shared_ptr<const Function> definition_of(const Node& node) {
  if (has_definition(node.op)) return define(node, node.opset).function;
  return with_typed_constants(standard_function(node), node);
}

std::shared_ptr<const Function> function_to_inline(const Module& module, const Node& node,
                                                   Inlining which) {
  if (which == Inlining::All) return function_for(module, node);
  if (auto local = module.function_of(node); local || which == Inlining::Local) return local;
  if (find_operator(node) != nullptr && (which != Inlining::Private || !came_early(node)))
    return nullptr;
  auto function = translate_private(module, node).function;
  const bool is_translated = function != nullptr || has_definition(node.op);
  if (function == nullptr && which == Inlining::Storable) function = definition_of(node);
  const auto own = module.opsets.find("");
  if (function == nullptr || !is_translated || own == module.opsets.end()) return function;
  return own->second == function->opsets.at("") ? function : nullptr;
}

/// Inlines the calls that are there now, but not those in their bodies, whose types are not known
/// yet. Returns whether there were any.
bool inline_once(Module& module, Graph& graph, Inlining which) {
  bool found = false;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    for (const Subgraph& inner : node.subgraphs) found |= inline_once(module, *inner.graph, which);
    with_context([&] { return describe(node); },
                 [&] {
                   if (const auto function = function_to_inline(module, node, which)) {
                     inline_call(module, node, *function);
                     found = true;
                   }
                 });
  }
  return found;
}

bool may_have_calls(const Module& module) {
  bool found = false;
  for_each_node(*module.graph, [&](const Node& node) {
    found = found || find_operator(node) == nullptr || came_early(node) ||
            module.function_of(node) != nullptr;
  });
  return found;
}

}  // namespace

void inline_call(Module& module, Node& call, const Function& function) {
  const std::vector<Edge*> results =
      instantiate(function, call, call.inputs(), call.graph(), &call);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr) continue;
    Edge& output = call.output(i);
    const bool made_inside = std::ranges::find(call.inputs(), results[i]) == call.inputs().end();
    if (made_inside && !output.name.empty()) results[i]->name = output.name;
    // A translation further on depends on the types of its inputs.
    if (made_inside && results[i]->type == Type{}) results[i]->type = output.type;
    replace_uses(output, *results[i]);
  }
  module.opsets.insert(function.opsets.begin(), function.opsets.end());
  call.graph().erase(call);
}

std::shared_ptr<const Function> function_for(const Module& module, const Node& node) {
  if (auto local = module.function_of(node)) return local;
  if (find_operator(node) != nullptr) return nullptr;
  if (auto translation = translate_private(module, node).function) return translation;
  return definition_of(node);
}

void inline_functions(Module& module, Inlining which) {
  for (int depth = 0; may_have_calls(module); ++depth) {
    require(depth < kMaxCallDepth, "functions call one another more than {} deep", kMaxCallDepth);
    infer(module);
    if (!inline_once(module, *module.graph, which)) break;
  }
  module.functions.clear();
}

}  // namespace onnxkit
