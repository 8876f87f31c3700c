#include "generate/specialise.hpp"

#include "core/cast.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "passes/infer.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {

void keep_outputs(Graph& graph, const std::vector<size_t>& places) {
  const std::vector<Edge*> results = graph.results();
  const std::vector<Output> outputs = graph.outputs;
  graph.clear_outputs();
  for (const size_t place : places) graph.add_output(*results[place], outputs[place]);
  remove_dead_code(graph);
}

void take_branch(Module& module, Edge& switch_input, bool value) {
  const Shape shape(std::max<int64_t>(rank_of(switch_input), 0), 1);
  switch_input.default_value = cast(scalar_of(value), switch_input.type.dtype).reshaped(shape);
  freeze_defaults(*module.graph);
  // This refuses an If whose branches do not fit its outputs.
  infer(module).require_valid();
  take_constant_branches(*module.graph);
}

void drop_unread_inputs(Graph& graph) {
  std::erase_if(graph.inputs, [](const Edge* input) { return input->readers.empty(); });
  pin_guards_to_axes(graph);
}

}  // namespace onnxkit
