#include "passes/functions.hpp"

#include "formats/onnx/schema.hpp"
#include "graph/copy.hpp"
#include "graph/edit.hpp"
#include "ops/table.hpp"
#include "passes/infer.hpp"

namespace onnxkit {
namespace {

void inline_call(Module& module, Node& call, const Function& function) {
  const std::vector<Edge*> results =
      instantiate(function, call, call.inputs(), call.graph(), &call);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr) continue;
    Edge& output = call.output(i);
    const bool made_inside = std::ranges::find(call.inputs(), results[i]) == call.inputs().end();
    if (made_inside && !output.name.empty()) results[i]->name = output.name;
    replace_uses(output, *results[i]);
  }
  module.opsets.insert(function.opsets.begin(), function.opsets.end());
  call.graph().erase(call);
}

/// Inlines the calls that are there now, but not those in their bodies, whose types are not known
/// yet. Returns whether there were any.
bool inline_once(Module& module, Graph& graph, Inlining which) {
  bool found = false;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    for (const Subgraph& inner : node.subgraphs) found |= inline_once(module, *inner.graph, which);
    if (which == Inlining::Local && module.function_of(node) == nullptr) continue;
    with_context([&] { return describe(node); },
                 [&] {
                   if (const auto function = function_for(module, node)) {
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
    found = found || find_operator(node) == nullptr || module.function_of(node) != nullptr;
  });
  return found;
}

}  // namespace

std::shared_ptr<const Function> function_for(const Module& module, const Node& node) {
  if (auto local = module.function_of(node)) return local;
  return find_operator(node) != nullptr ? nullptr : standard_function(node);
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
