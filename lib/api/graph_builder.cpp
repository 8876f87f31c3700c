#include "onnxkit/graph_builder.hpp"
#include "api/state.hpp"
#include "core/text.hpp"
#include "graph/weights.hpp"
#include "passes/checked_forms.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/simplify.hpp"
#include "passes/validate.hpp"

namespace onnxkit {

struct GraphBuilder::State {
  Module module;
  /// The main graph, and then the bodies that are being built.
  std::vector<Graph*> open;
  std::map<std::string, Weight> weights;
  std::map<std::string, Edge*> used_weights;
  std::set<std::string> input_names;
  Forms checked;
  int64_t count = 0;

  Edge& edge_of(Var var) const {
    auto* edge = static_cast<Edge*>(var.edge_);
    require(edge != nullptr && std::ranges::count(open, edge->graph) > 0,
            "a value is empty, or from a graph that is not being built");
    return *edge;
  }

  const Weight& weight(const std::string& name) const {
    if (weights.contains(name)) return weights.at(name);
    Strings names;
    for (const auto& entry : weights) names.push_back(entry.first);
    throw Error(str("there is no weight {}", quote(name)), did_you_mean(name, names));
  }

  std::unique_ptr<Graph> subgraph(const Body& body) {
    auto graph = std::make_unique<Graph>();
    Vars inputs;
    while (inputs.size() < body.inputs)
      inputs.push_back(Var(graph->inputs.emplace_back(&graph->add_edge(str("input_{}", ++count)))));
    open.push_back(graph.get());
    const std::shared_ptr<void> closes(nullptr, [&](void*) { open.pop_back(); });
    for (const Var result : body.build(inputs))
      graph->add_output(edge_of(result), {str("output_{}", ++count)});
    return graph;
  }
};

GraphBuilder::GraphBuilder(int opset, const std::map<std::string, int>& domains)
    : state_(std::make_shared<State>()) {
  Module& module = state_->module;
  module.producer_name = "onnxkit";
  module.opsets.insert(domains.begin(), domains.end());
  module.opsets[""] = opset;
  module.graph = std::make_unique<Graph>();
  state_->open = {module.graph.get()};
}

void GraphBuilder::load_weights(const Path& path) {
  const Model file = Model::load(path);
  state_->checked.merge(recorded_forms(file.state().module));
  for_each_weight(file.state().module, [&](const std::string& name, const Weight& weight) {
    state_->weights.insert_or_assign(name, weight);
  });
}

Var GraphBuilder::weight(const std::string& name) {
  Edge*& edge = state_->used_weights[name];
  if (edge == nullptr) edge = &state_->module.graph->add_initializer(name, state_->weight(name));
  return Var(edge);
}

Tensor GraphBuilder::weight_value(const std::string& name) const {
  return state_->weight(name).load().clone();
}

Var GraphBuilder::input(const std::string& name, const std::string& type, Var fallback) {
  Graph& graph = *state_->module.graph;
  require(!state_->input_names.contains(name), "there is already an input {}", quote(name));
  Edge& edge = graph.add_edge(name);
  edge.declared = {parse_type(type)};
  if (fallback.edge_ != nullptr) {
    edge.default_value = state_->edge_of(fallback).constant;
    require(edge.default_value.has_value(), "the default of input {} is not a constant",
            quote(name));
  }
  state_->input_names.insert(name);
  return Var(graph.inputs.emplace_back(&edge));
}

void GraphBuilder::output(const std::string& name, Var value) {
  require(state_->open.size() == 1, "a body returns its outputs");
  state_->module.graph->add_output(state_->edge_of(value), {name});
}

Var GraphBuilder::constant(const Tensor& value) {
  return Var(
      &state_->open.back()->add_initializer(str("constant_{}", ++state_->count), value.clone()));
}

Vars GraphBuilder::node(const std::string& op, const Vars& inputs,
                        const std::vector<std::pair<std::string, Setting>>& attributes,
                        size_t outputs) {
  std::vector<Edge*> edges;
  for (const Var input : inputs)
    edges.push_back(input.edge_ != nullptr ? &state_->edge_of(input) : nullptr);
  while (!edges.empty() && edges.back() == nullptr) edges.pop_back();
  const std::string domain(domain_of(op));
  const int64_t opset =
      state_->module.opsets.try_emplace(domain, newest_opset(domain).value_or(1)).first->second;
  Node& node = state_->open.back()->add_node(op, opset, edges);
  node.name = str("{}_{}", unqualified_name(op), ++state_->count);
  for (const auto& attribute : attributes) {
    const std::string& name = attribute.first;
    if (!attribute.second) continue;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, Body>) {
            node.subgraphs.push_back({name, state_->subgraph(value)});
          } else if constexpr (std::is_same_v<T, DType>) {
            node.attributes.set({name, static_cast<int64_t>(value)});
          } else if constexpr (std::is_same_v<T, Tensor>) {
            node.attributes.set({name, Weight(value.clone())});
          } else {
            node.attributes.set({name, value});
          }
        },
        *attribute.second);
  }
  if (op == "Optional" && node.attributes.has("type"))
    node.attributes.set({"type", parse_type(node.text("type", ""))});
  Vars results;
  while (results.size() < outputs)
    results.push_back(Var(&node.add_output(str("{}:{}", node.name, results.size()))));
  return results;
}

Model GraphBuilder::build() const {
  Model::State built{state_->module.clone()};
  Graph& graph = *built.module.graph;
  name_input_sizes(graph);
  if (!has_only(graph, state_->checked)) check_schemas(built.module);
  built.is_checked = true;
  infer(built.module).require_valid();
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    graph.outputs[i].declared.type = graph.results()[i]->type;
  return Model(std::make_shared<const Model::State>(std::move(built)));
}

}  // namespace onnxkit
