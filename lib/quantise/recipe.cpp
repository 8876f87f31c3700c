#include "quantise/recipe.hpp"

#include "core/progress.hpp"
#include "core/text.hpp"
#include "graph/edit.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/infer.hpp"
#include "passes/rewrites.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

bool is_meant_by(const Node& node, const std::string& word) {
  return word == name_of(node) || lower_case(word) == lower_case(node.op);
}

void require_known(const Graph& graph, const std::string& word) {
  Strings names;
  bool is_known = false;
  for_each_node(graph, [&](const Node& node) {
    is_known = is_known || is_meant_by(node, word);
    names.insert(names.end(), {name_of(node), node.op});
  });
  if (!is_known)
    throw Error(str("the simplified model has no node or operator {} to keep", quote(word)),
                did_you_mean(word, names));
}

bool has_finite_weights(const Node& node) {
  return std::ranges::all_of(node.inputs(), [](const Edge* edge) {
    if (const Node* transpose = made_by(edge, "Transpose")) edge = transpose->input(0);
    if (edge == nullptr || !edge->is_initializer() || !is_float32(*edge)) return true;
    const Tensor values = edge->constant->load();
    return std::ranges::all_of(values.as<float>(), [](float x) { return std::isfinite(x); });
  });
}

void tidy(Module& module) {
  remove_dead_code(*module.graph);
  // What the file declares, and what was known before, may have another type now.
  for_each_graph(*module.graph, [](Graph& graph) {
    for (Edge& edge : graph.edges()) {
      if (edge.producer != nullptr) edge.declared.reset();
    }
  });
  infer(module).require_valid();
  // Layers with one input come to share its codes, and those with one weight share that.
  merge_duplicates(*module.graph);
  remove_dead_code(*module.graph);
}

}  // namespace

Recipe::Recipe(const Module& module, const QuantizeOptions& options,
               std::span<const Sample> samples, bool are_real, ThreadPool& pool)
    : module_(module), options_(options), layers_(layers_of(*module.graph)) {
  for (const std::string& word : options.keep) require_known(*module.graph, word);
  std::erase_if(layers_, [&](const Layer& layer) {
    return is_kept(*layer.node) ||
           (options.to != Quantization::F16 &&
            (layer.kind == Layer::Other || !has_finite_weights(*layer.node)));
  });
  require(!layers_.empty(), "the model has no layer to quantise");
  watch(are_real);
  if (!activities_.empty()) observe(module, samples, activities_, pool);
  fit_layers(pool);
  fit_ranges(1);
}

bool Recipe::is_kept(const Node& node) const {
  return std::ranges::any_of(options_.keep,
                             [&](const std::string& word) { return is_meant_by(node, word); });
}

void Recipe::watch(bool are_real) {
  if (options_.to == Quantization::F16) {
    for (const Graph* graph : all_graphs(*module_.graph)) {
      for (const Edge& edge : graph->edges()) {
        if (is_float32(edge) && !edge.is_initializer()) activities_[edge.name].peak = 0;
      }
    }
    return;
  }
  if (!are_real) return;
  Nodes convolutions;
  for (const Layer& layer : layers_) {
    if (layer.kind == Layer::Product) {
      activities_[layer.input()].columns.emplace();
      if (options_.to == Quantization::Int8) activities_[layer.input()].rows.emplace();
    } else if (layer.kind == Layer::Convolution) {
      activities_[layer.input()].channels.emplace();
      activities_[layer.input()].histogram.emplace();
      convolutions.insert(layer.node);
    }
  }
  for (const Edge* edge : edges_between(*module_.graph, convolutions))
    activities_[edge->name].histogram.emplace();
}

const Activity* Recipe::input_of(const Layer& layer) const {
  const auto found = activities_.find(layer.input());
  return found != activities_.end() ? &found->second : nullptr;
}

void Recipe::fit_layers(ThreadPool& pool) {
  Progress progress("quantising", std::ssize(layers_));
  std::map<std::string, std::vector<Layer*>> by_input;
  for (Layer& layer : layers_) {
    if (options_.to == Quantization::F16) {
      layer.method = "float16";
    } else if (layer.kind == Layer::Product && options_.to == Quantization::Int8) {
      by_input[layer.input()].push_back(&layer);
      continue;
    } else if (layer.kind == Layer::Product) {
      quantise_in_blocks(layer, input_of(layer), pool);
    } else if (layer.kind == Layer::Table) {
      quantise_table(layer);
    } else if (layer.kind == Layer::Recurrence) {
      quantise_recurrence(layer);
    } else if (input_of(layer) == nullptr) {
      quantise_convolution(layer);
    }
    progress.advance(1);
  }
  for (const auto& [input, products] : by_input) {
    quantise_by_rows(products, input_of(*products[0]));
    progress.advance(std::ssize(products));
  }
}

void Recipe::fit_ranges(double caution) {
  ranges_ = choose_ranges(*module_.graph, activities_, caution);
  for (Layer& layer : layers_) {
    if (layer.kind == Layer::Convolution && ranges_.contains(layer.input()))
      quantise_convolution(layer, activities_.at(layer.input()), ranges_.at(layer.input()));
  }
}

Strings Recipe::rewrite(Module& copy, std::span<const size_t> chosen,
                        std::span<Node* const> nodes) const {
  Strings overflowing;
  if (options_.to == Quantization::F16) {
    const Nodes layers(nodes.begin(), nodes.end());
    // A layer that is not chosen must not follow its neighbours either.
    Nodes others;
    for (const Layer& layer : layers_of(*copy.graph)) others.insert(layer.node);
    const auto stays = [&](const Node& node) {
      return is_kept(node) || (others.contains(&node) && !layers.contains(&node));
    };
    for (const Node* node : halve(copy, layers, activities_, stays))
      overflowing.push_back(name_of(*node));
  } else {
    Nodes convolutions;
    for (const Node* node : nodes) {
      if (node->op == "Conv" && ranges_.contains(node->input(0)->name)) convolutions.insert(node);
    }
    round_between(*copy.graph, convolutions, ranges_);
    for (size_t i = 0; i < chosen.size(); ++i) layers_[chosen[i]].rewrite(*nodes[i]);
  }
  tidy(copy);
  return overflowing;
}

Recipe::Result Recipe::apply(std::span<const size_t> chosen) const {
  Result result{.module = module_.clone()};
  infer(result.module);
  std::map<std::string, Node*> makers;
  for_each_graph(*result.module.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      for (const Edge* edge : node.outputs()) makers[edge->name] = &node;
    }
  });
  std::vector<Node*> nodes;
  for (const size_t i : chosen) {
    const auto& outputs = layers_[i].node->outputs();
    const auto is_named = [](const Edge* edge) { return !edge->name.empty(); };
    nodes.push_back(makers.at((*std::ranges::find_if(outputs, is_named))->name));
  }
  result.overflowing = rewrite(result.module, chosen, nodes);
  declare_shapes(*result.module.graph);
  return result;
}

Module Recipe::alone(size_t layer) const {
  const Node& node = *layers_[layer].node;
  Module part{.opsets = module_.opsets, .graph = std::make_unique<Graph>()};
  Graph& graph = *part.graph;
  std::map<const Edge*, Edge*> copies = {{nullptr, nullptr}};
  std::vector<Edge*> inputs;
  for (const Edge* edge : node.inputs()) {
    if (!copies.contains(edge) && edge->is_initializer()) {
      copies[edge] = &graph.add_initializer(edge->name, *edge->constant);
    } else if (!copies.contains(edge)) {
      graph.inputs.push_back(copies[edge] = &graph.add_edge(edge->name));
      copies[edge]->type = {edge->type.dtype};
    }
    inputs.push_back(copies[edge]);
  }
  Node& copy = graph.add_node(node.op, node.opset, inputs);
  copy.attributes = node.attributes;
  for (const Edge* edge : node.outputs()) {
    Edge& result = copy.add_output(edge->name);
    result.type = {edge->type.dtype};
    if (!edge->readers.empty()) graph.add_output(result, {.name = edge->name});
  }
  rewrite(part, {&layer, 1}, std::array{&copy});
  return part;
}

}  // namespace onnxkit
