#include "verify/run_as_written.hpp"

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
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
  const Graph& top = *module.graph;
  const InputBinder binder(top);
  std::vector<const Value*> given;
  // Two models that are compared need not have the same inputs.
  std::vector<NamedValue> own(inputs.begin(), inputs.end());
  std::erase_if(own, [&](const NamedValue& input) { return !binder.has(input.name); });
  binder.place(own, given);
  binder.check(given);
  std::vector<Value> values;
  for (size_t i = 0; i < given.size(); ++i)
    values.push_back(given[i] != nullptr ? *given[i] : top.inputs[i]->default_value->load());
  for (const auto& [symbol, place] : axes_by_symbol(top)) {
    const Shape& shape = values[place.input].tensor().shape();
    if (place.axis < shape.size()) state.sizes[symbol] = shape[place.axis];
  }
  const Module copy = runs_as_it_is(module) ? Module{} : made_runnable(module, values);
  const Graph& graph = copy.graph ? *copy.graph : top;
  std::vector<Value> results;
  try {
    results = Scope(engine, state).execute(graph, std::move(values));
  } catch (const BrokenGuard& failure) {
    throw refusal_for(failure.guard, top, state.sizes);
  }
  std::vector<NamedValue> outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs.push_back({graph.outputs[i].name, results[i]});
  return outputs;
}

}  // namespace onnxkit
