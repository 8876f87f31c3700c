#include "passes/edits.hpp"

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/extract.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

using Renames = std::map<std::string, std::string>;

/// The places that hold each name of a tensor or a node, at any depth.
struct Names {
  std::multimap<std::string, std::string*> tensors, nodes;

  explicit Names(Graph& top) {
    for_each_graph(top, [&](Graph& graph) {
      for (Edge& edge : graph.edges()) {
        if (edge.producer != nullptr || edge.constant ||
            std::ranges::count(graph.inputs, &edge) > 0)
          tensors.emplace(edge.name, &edge.name);
      }
      for (Output& output : graph.outputs) tensors.emplace(output.name, &output.name);
      for (Node& node : graph.nodes()) nodes.emplace(node.name, &node.name);
    });
    tensors.erase("");
    nodes.erase("");
  }

  Strings all() const {
    Strings names;
    for (const auto* kind : {&tensors, &nodes}) {
      for (const auto& entry : *kind) names.push_back(entry.first);
    }
    return names;
  }
};

Renames parse_renames(Graph& graph, const Strings& pairs) {
  const Names names(graph);
  Renames renames;
  for (const std::string& pair : pairs) {
    const auto is_known = [&](const std::string& name) {
      return names.tensors.contains(name) || names.nodes.contains(name);
    };
    size_t at = pair.find('=');
    while (at != std::string::npos && !is_known(pair.substr(0, at))) at = pair.find('=', at + 1);
    if (pair.find('=') == std::string::npos || pair.ends_with('='))
      throw Error(str("{} gives no new name", quote(pair)), "write OLD=NEW");
    if (const std::string old = pair.substr(0, pair.find('=')); at == std::string::npos)
      throw Error(str("the model has no tensor or node {}", quote(old)),
                  did_you_mean(old, names.all()));
    require(renames.emplace(pair.substr(0, at), pair.substr(at + 1)).second, "{} is renamed twice",
            quote(pair.substr(0, at)));
  }
  return renames;
}

/// Guards speak of inputs by name.
void rename_in_guards(Graph& top, const Renames& renames) {
  pin_guards_to_axes(top);
  const auto renamed = [&](const Dim& symbol) {
    const std::string name = symbol.name().value();
    const auto found = renames.find(name.substr(0, name.rfind('[')));
    return found == renames.end() ? symbol
                                  : Dim::named(found->second + name.substr(name.rfind('[')));
  };
  for_each_graph(top, [&](Graph& graph) {
    for (const auto& [condition, node] : std::exchange(graph.guards, {}))
      graph.guards.add({condition.mapped(renamed), node});
  });
}

/// All at once, so that two may swap their names.
void rename(Graph& graph, const Renames& renames) {
  rename_in_guards(graph, renames);
  const Names names(graph);
  for (const auto* kind : {&names.tensors, &names.nodes}) {
    std::set<std::string> given;
    for (const auto& [old, fresh] : renames) {
      if (!kind->contains(old) || (kind == &names.nodes && names.tensors.contains(old))) continue;
      if ((kind->contains(fresh) && !renames.contains(fresh)) || !given.insert(fresh).second)
        throw Error(str("{} cannot be renamed to {}, which is taken", quote(old), quote(fresh)),
                    "choose another name, or rename that one too");
      for (auto [entry, end] = kind->equal_range(old); entry != end; ++entry)
        *entry->second = fresh;
    }
  }
}

Node& node_named(Graph& top, const std::string& name) {
  std::vector<Node*> named;
  std::vector<Node*> making;
  for_each_graph(top, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (node.name == name) named.push_back(&node);
      if (std::ranges::count(node.outputs(), name, &Edge::name) > 0) making.push_back(&node);
    }
  });
  const std::vector<Node*>& found = named.empty() ? making : named;
  if (found.empty() || name.empty())
    throw Error(str("the model has no node {}", quote(name)), did_you_mean(name, Names(top).all()));
  if (found.size() > 1)
    throw Error(str("{} nodes are named {}", found.size(), quote(name)), "name it by its output");
  return *found[0];
}

/// Its readers get what it was given.
void bypass(Node& node) {
  std::vector<Edge*> data = node.inputs();
  std::erase_if(data, [](const Edge* input) {
    return input == nullptr || input->constant || input->elements || input->default_value;
  });
  if (data.empty() && node.input(0) != nullptr) data = {node.input(0)};
  if (data.empty() || std::ranges::count(data, data[0]) < std::ssize(data))
    throw Error(str("{} does not have one input to pass on", describe(node)),
                "extract cuts a model at any tensors");
  for (size_t i = 1; i < node.outputs().size(); ++i)
    require(node.output(i).readers.empty(), "{} cannot go, since its output {} is used too",
            describe(node), quote(node.output(i).name));
  replace_uses(node.output(), *data[0]);
  node.graph().erase(node);
}

void remove_output(Graph& graph, const std::string& name) {
  const std::vector<Output> outputs = graph.outputs;
  const std::vector<Edge*> results = graph.results();
  Strings names;
  graph.clear_outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (names.emplace_back(outputs[i].name) != name) graph.add_output(*results[i], outputs[i]);
  }
  if (graph.outputs.size() == outputs.size())
    throw Error(str("the model has no output {}", quote(name)), did_you_mean(name, names));
}

void fix_input(Graph& graph, const NamedValue& given) {
  Edge& input = input_named(graph, given.name);
  // The other defaults stay open.
  std::vector<std::pair<Edge*, std::optional<Weight>>> defaults;
  for (Edge* other : graph.inputs)
    defaults.emplace_back(other, std::exchange(other->default_value, std::nullopt));
  input.default_value = given.value.tensor();
  freeze_defaults(graph);
  for (auto& [other, value] : defaults) {
    if (other != &input) other->default_value = std::move(value);
  }
}

void set_metadata(Module& module, const std::string& pair) {
  const size_t at = pair.find('=');
  if (at == std::string::npos || at == 0)
    throw Error(str("{} is no metadata", quote(pair)), "write KEY=VALUE");
  std::erase_if(module.metadata,
                [&](const auto& entry) { return entry.first == pair.substr(0, at); });
  module.metadata.emplace_back(pair.substr(0, at), pair.substr(at + 1));
}

}  // namespace

void apply_edits(Module& module, const Edits& edits, std::span<const NamedValue> values) {
  Graph& graph = *module.graph;
  infer(module);
  const Renames renames = parse_renames(graph, edits.rename);
  const auto old_name = [&](const std::string& name) {
    const auto renamed = std::ranges::find(renames, name, &Renames::value_type::second);
    return renamed != renames.end() && !renames.contains(name) ? renamed->first : name;
  };
  for (const std::string& name : edits.add_outputs) {
    require(std::ranges::count(graph.outputs, old_name(name), &Output::name) == 0,
            "{} is an output already", quote(name));
    Edge& edge = tensor_named(graph, old_name(name));
    graph.add_output(edge, {edge.name, edge.declared.value_or(Declaration{})});
  }
  for (const std::string& name : edits.remove_outputs) remove_output(graph, old_name(name));
  require(!graph.outputs.empty(), "no output would be left");
  for (const std::string& name : edits.remove_nodes) bypass(node_named(graph, old_name(name)));
  for (const NamedValue& value : values) fix_input(graph, value);
  if (!edits.remove_nodes.empty()) forget_shapes(graph);
  if (!edits.remove_nodes.empty() || !edits.remove_outputs.empty()) remove_dead_code(graph);
  rename(graph, renames);
  for (const std::string& pair : edits.metadata) set_metadata(module, pair);
}

}  // namespace onnxkit
