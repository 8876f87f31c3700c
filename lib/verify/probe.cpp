#include "verify/probe.hpp"

#include "graph/edit.hpp"
#include "verify/run_as_written.hpp"

namespace onnxkit {
namespace {

using Edges = std::map<std::string, Edge*>;

Edges tensors_of(Graph& graph) {
  Edges edges;
  for (Edge* input : graph.inputs) edges[input->name] = input;
  for (const Node& node : graph.nodes()) {
    for (Edge* output : node.outputs()) edges[output->name] = output;
  }
  edges.erase("");
  return edges;
}

/// A copy of the model in which each replacement is one more input.
struct Cut {
  Module module;
  Edges edges = tensors_of(*module.graph);
  std::vector<NamedValue> inputs;

  Cut(const Probe& probe, const Trace& replaced)
      : module(probe.module.clone()), inputs(probe.inputs.begin(), probe.inputs.end()) {
    for (const auto& [name, value] : replaced) {
      Edge& input = module.graph->add_edge(name + " (replaced)");
      input.type = type_of(value);
      module.graph->inputs.push_back(&input);
      replace_uses(*edges.at(name), input);
      inputs.push_back({input.name, value});
    }
  }

  std::vector<NamedValue> run(Engine engine) const {
    return run_as_written(module, inputs, engine, {.same_noise = true});
  }
};

}  // namespace

std::vector<NamedValue> Probe::outputs(const Trace& replaced) const {
  return Cut(*this, replaced).run(engine);
}

Trace Probe::trace(const Strings& names, const Trace& replaced) const {
  const Cut cut(*this, replaced);
  Graph& graph = *cut.module.graph;
  graph.clear_outputs();
  for (const std::string& name : names) {
    if (cut.edges.contains(name)) graph.add_output(*cut.edges.at(name), {.name = name});
  }
  Trace values;
  for (auto& [name, value] : cut.run(engine)) values[name] = std::move(value);
  return values;
}

}  // namespace onnxkit
