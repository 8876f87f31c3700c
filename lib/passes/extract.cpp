#include "passes/extract.hpp"

#include <unordered_set>

#include "core/text.hpp"
#include "graph/copy.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/infer.hpp"

namespace onnxkit {
namespace {

using Edges = std::unordered_set<const Edge*>;

/// The edges themselves, and all that is computed from any of them.
Edges downstream_of(const Graph& graph, const std::vector<Edge*>& sources) {
  Edges reached(sources.begin(), sources.end());
  for (const Node& node : graph.nodes()) {
    if (std::ranges::any_of(node.dependencies(),
                            [&](const Edge* edge) { return reached.contains(edge); }))
      reached.insert(node.outputs().begin(), node.outputs().end());
  }
  return reached;
}

/// Names the tensors at which the part after the cut still reads from the part before it.
void require_whole_cut(const Graph& graph, const std::vector<Edge*>& cut,
                       const std::vector<Edge*>& old_inputs) {
  const Edges outside = downstream_of(graph, old_inputs);
  const Edges inside = downstream_of(graph, cut);
  Strings missing;
  const auto check = [&](const Edge* edge) {
    if (outside.contains(edge) && !inside.contains(edge) &&
        std::ranges::count(missing, quote(edge->name)) == 0)
      missing.push_back(quote(edge->name));
  };
  for (const Node& node : graph.nodes()) {
    if (inside.contains(&node.output())) std::ranges::for_each(node.dependencies(), check);
  }
  std::ranges::for_each(graph.results(), check);
  if (missing.empty()) return;
  Strings roots;
  for (const Edge* input : old_inputs) {
    if (!input->readers.empty()) roots.push_back(quote(input->name));
  }
  throw Error(
      str("the cut also needs {}", join(missing, ", ")),
      str("add these with --from, or the inputs that they come from: {}", join(roots, ", ")));
}

/// An input's size has to be a number or a name.
Type as_input_type(const Edge& edge, std::map<std::string, Dim>& names) {
  require(edge.type.dtype != DType::Undefined, "the type of {} is not known", quote(edge.name));
  Type type = edge.type;
  for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
    Dim& size = (*type.shape)[axis];
    if (size.is_number() || size.name()) continue;
    const Dim fresh = Dim::named(str("size_{}", names.size() + 1));
    size = names.try_emplace(size.is_known() ? to_string(size) : to_string(fresh), fresh)
               .first->second;
  }
  return type;
}

bool has_tensor(const Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.edges(), [&](const Edge& edge) {
    return edge.name == name && (edge.producer != nullptr || edge.constant);
  });
}

/// If the tensor lies in a branch of an If, that branch takes the If's place.
void bring_to_the_top(Graph& top, const std::string& name) {
  while (!has_tensor(top, name) && std::ranges::count(top.inputs, name, &Edge::name) == 0) {
    std::vector<std::pair<Node*, const Subgraph*>> owners;
    for (Node& node : top.nodes()) {
      for (const Subgraph& inner : node.subgraphs) {
        if (std::ranges::any_of(all_graphs(*inner.graph),
                                [&](const Graph* graph) { return has_tensor(*graph, name); }))
          owners.emplace_back(&node, &inner);
      }
    }
    if (owners.empty() || std::ranges::count(top.outputs, name, &Output::name) > 0) return;
    require(owners.size() == 1, "{} subgraphs have a tensor {}", owners.size(), quote(name));
    const auto [node, branch] = owners[0];
    require(node->op == "If", "{} is in the body of {}, and so has a value for each turn",
            quote(name), describe(*node));
    note("{} is in the {} of {}, which the result takes whatever the condition", quote(name),
         printable(branch->name), describe(*node));
    const std::vector<Edge*> results = splice_graph(*branch->graph, {}, *node);
    require(results.size() == node->outputs().size(), "{} has other outputs than its branch",
            describe(*node));
    for (size_t i = 0; i < results.size(); ++i) replace_uses(node->output(i), *results[i]);
    top.erase(*node);
  }
}

}  // namespace

Edge& tensor_named(Graph& graph, const std::string& name) {
  Strings names;
  for (Edge& edge : graph.edges()) {
    if (edge.producer == nullptr && !edge.constant && std::ranges::count(graph.inputs, &edge) == 0)
      continue;
    if (edge.name == name && !name.empty()) return edge;
    names.push_back(edge.name);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.outputs[i].name == name) return *graph.results()[i];
  }
  throw Error(str("the model has no tensor {}", quote(name)), did_you_mean(name, names));
}

void select_outputs(Graph& graph, const Strings& names) {
  std::vector<Edge*> edges;
  for (const std::string& name : names) edges.push_back(&tensor_named(graph, name));
  graph.clear_outputs();
  for (size_t i = 0; i < edges.size(); ++i)
    graph.add_output(*edges[i], {names[i], {edges[i]->type}});
}

void extract(Module& module, const Strings& from, const Strings& to) {
  Graph& graph = *module.graph;
  for (const Strings& tensors : {from, to}) {
    for (const std::string& name : tensors) bring_to_the_top(graph, name);
  }
  infer(module);
  if (!to.empty()) select_outputs(graph, to);
  std::vector<Edge*> cut;
  std::map<std::string, Dim> names;
  for (const std::string& name : from) {
    Edge& edge = tensor_named(graph, name);
    if (std::ranges::count(cut, name, &Edge::name) > 0) continue;
    if (std::ranges::count(graph.inputs, &edge) > 0) {
      cut.push_back(&edge);
      continue;
    }
    Edge& input = *cut.emplace_back(&graph.add_edge(name));
    input.type = as_input_type(edge, names);
    input.declared = {input.type};
    replace_uses(edge, input);
  }
  remove_dead_code(graph);
  std::vector<Edge*> others = graph.inputs;
  std::erase_if(others, [&](Edge* input) {
    return std::ranges::count(cut, input) > 0 || input->default_value;
  });
  if (!cut.empty()) require_whole_cut(graph, cut, others);
  for (Edge* input : graph.inputs) {
    if (input->readers.empty()) input->default_value.reset();
    if (!input->readers.empty() && std::ranges::count(cut, input) == 0) cut.push_back(input);
  }
  graph.inputs = cut;
  pin_guards_to_axes(graph);
  for (const Edge* input : cut) {
    if (input->readers.empty()) warn("no output depends on {}", quote(input->name));
  }
  for (const Output& output : graph.outputs)
    require(output.declared.type != Type{}, "the type of {} is not known", quote(output.name));
  for (size_t i = 0; i < to.size(); ++i) graph.outputs[i].declared.type.shape.reset();
  infer(module);
  declare_shapes(graph);
}

}  // namespace onnxkit
