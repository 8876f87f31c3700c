#include "verify/run_as_written.hpp"

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "kernels/simd.hpp"
#include "ops/interpreter.hpp"
#include "ops/table.hpp"
#include "passes/functions.hpp"
#include "passes/validate.hpp"
#include "runtime/inputs.hpp"

namespace onnxkit {
namespace {

/// Whether it has no function to expand, and no unused node that might fail.
bool runs_as_it_is(const Module& module) {
  bool ready = module.functions.empty();
  for_each_node(*module.graph, [&](const Node& node) {
    ready = ready && find_operator(node) != nullptr && !is_unused(node);
  });
  return ready;
}

Module made_runnable(const Module& module, const std::vector<Value>& inputs) {
  Module copy = module.clone();
  for (size_t i = 0; i < inputs.size(); ++i) {
    Type& type = copy.graph->inputs[i]->type;
    if (type.is_tensor()) type = type_of(inputs[i]);
  }
  inline_functions(copy);
  remove_dead_code(*copy.graph);
  require_supported(copy);
  return copy;
}

}  // namespace

std::vector<NamedValue> run_as_written(const Module& module, std::span<const NamedValue> inputs,
                                       Engine engine, RunState state) {
  cap_simd_from_environment();
  std::vector<Value> values;
  for (const Edge* input : module.graph->inputs) {
    const auto given = std::ranges::find(inputs, input->name, &NamedValue::name);
    if (given == inputs.end() && !input->default_value)
      fail("input {} ({}) has no value", quote(input->name), input->type);
    if (given != inputs.end()) check_input(*input, given->value);
    values.push_back(given != inputs.end() ? given->value : input->default_value->load());
  }
  const Module copy = runs_as_it_is(module) ? Module{} : made_runnable(module, values);
  const Graph& graph = copy.graph ? *copy.graph : *module.graph;
  const std::vector<Value> results = Scope(engine, state).execute(graph, std::move(values));
  std::vector<NamedValue> outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs.push_back({graph.outputs[i].name, results[i]});
  return outputs;
}

}  // namespace onnxkit
