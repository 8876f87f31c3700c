#include "passes/merge.hpp"

#include "core/text.hpp"
#include "graph/copy.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

/// For each connected input of the second graph, the place of its output among the first's.
using Links = std::map<const Edge*, size_t>;

Strings output_names(const Graph& graph) {
  Strings names;
  for (const Output& output : graph.outputs) names.push_back(output.name);
  return names;
}

Links obvious_links(const Graph& first, const Graph& second) {
  std::vector<Edge*> needed = second.inputs;
  std::erase_if(needed, [](const Edge* input) { return input->default_value.has_value(); });
  if (first.outputs.size() == 1 && needed.size() == 1) return {{needed[0], 0}};
  Links links;
  Strings inputs;
  for (const Edge* input : needed) {
    const auto output =
        std::ranges::find(first.outputs, inputs.emplace_back(input->name), &Output::name);
    if (output != first.outputs.end()) links[input] = output - first.outputs.begin();
  }
  if (links.empty())
    throw Error(str("nothing says which of the outputs ({}) go to which of the inputs ({})",
                    printable(join(output_names(first), ", ")), printable(join(inputs, ", "))),
                "give --connect OUTPUT=INPUT");
  note("connecting the outputs and inputs that have one name");
  return links;
}

Links links_between(const Graph& first, const Graph& second, const Strings& connections) {
  if (connections.empty()) return obvious_links(first, second);
  Links links;
  for (const std::string& pair : connections) {
    const auto output = std::ranges::find_if(
        first.outputs, [&](const Output& o) { return pair.starts_with(o.name + "="); });
    if (pair.find('=') == std::string::npos)
      throw Error(str("{} connects nothing", quote(pair)), "write OUTPUT=INPUT");
    if (const std::string name = pair.substr(0, pair.find('=')); output == first.outputs.end())
      throw Error(str("the first model has no output {}", quote(name)),
                  did_you_mean(name, output_names(first)));
    const Edge& input = input_named(second, pair.substr(output->name.size() + 1));
    require(links.emplace(&input, output - first.outputs.begin()).second,
            "input {} is connected twice", quote(input.name));
  }
  return links;
}

void require_fit(const std::string& output, const Type& given, const Edge& input) {
  const Type& wanted = input.type;
  const bool is_known = given.dtype != DType::Undefined && wanted.dtype != DType::Undefined;
  const bool fits =
      (!is_known || (given.dtype == wanted.dtype && given.containers == wanted.containers)) &&
      (!given.shape || !wanted.shape ||
       std::ranges::equal(*given.shape, *wanted.shape, std::not_fn(differ)));
  require(fits, "output {} is {}, but input {} takes {}", quote(output), given, quote(input.name),
          wanted);
}

/// An open size of the first model's inputs that the second takes at one value only gets that
/// value.
void settle_sizes(Graph& first, const Type& given, const Type& wanted) {
  for (size_t axis = 0; given.shape && wanted.shape && axis < given.shape->size(); ++axis) {
    const auto name = (*given.shape)[axis].name();
    const Dim& size = (*wanted.shape)[axis];
    const auto has_it = [&](const Edge* input) {
      return input->type.shape && std::ranges::count(*input->type.shape, (*given.shape)[axis]) > 0;
    };
    if (!name || !size.is_number() || std::ranges::none_of(first.inputs, has_it)) continue;
    set_named_size(first, *name, size.number());
    note("the second model fixes the size {} at {}", quote(*name), size);
  }
}

std::string unique(const std::string& name, std::set<std::string>& taken) {
  std::string fresh = name;
  for (int suffix = 2; !name.empty() && !taken.insert(fresh).second; ++suffix)
    fresh = str("{}_{}", name, suffix);
  return fresh;
}

void merge_opsets(Module& first, const Module& second) {
  for (const auto& [domain, version] : second.opsets) {
    int64_t& own = first.opsets.try_emplace(domain, version).first->second;
    require(own == version || newest_opset(domain), "the models use versions {} and {} of {}", own,
            version, quote(domain));
    own = domain.empty() ? std::min(own, version) : std::max(own, version);
  }
  first.ir_version = std::max(first.ir_version, second.ir_version);
  for (const auto& entry : second.metadata) {
    const auto own =
        std::ranges::find(first.metadata, entry.first, [](const auto& pair) { return pair.first; });
    if (own == first.metadata.end()) {
      first.metadata.push_back(entry);
    } else if (own->second != entry.second) {
      note("the metadata {} differs, and stays the first model's", quote(entry.first));
    }
  }
}

}  // namespace

void merge_into(Module& first, const Module& second, const Strings& connections) {
  Graph& graph = *first.graph;
  const Links links = links_between(graph, *second.graph, connections);
  merge_opsets(first, second);
  infer(first);
  const std::vector<Output> outputs = graph.outputs;
  const std::vector<Edge*> results = graph.results();
  std::set<std::string> ports;
  for (const Edge* input : graph.inputs) ports.insert(input->name);
  graph.clear_outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(links, i, &Links::value_type::second) > 0) continue;
    graph.add_output(*results[i], outputs[i]);
    ports.insert(outputs[i].name);
  }
  const auto port_name = [&](const std::string& name) {
    const std::string fresh = unique(name, ports);
    if (fresh != name) note("the second model's {} is now {}", quote(name), quote(fresh));
    return fresh;
  };

  std::vector<Edge*> arguments;
  for (const Edge* input : second.graph->inputs) {
    if (const auto link = links.find(input); link != links.end()) {
      require_fit(outputs[link->second].name, results[link->second]->type, *input);
      settle_sizes(graph, results[link->second]->type, input->type);
      arguments.push_back(results[link->second]);
      continue;
    }
    Edge& twin = graph.add_edge(port_name(input->name));
    twin.declared = input->declared;
    twin.default_value = input->default_value;
    arguments.push_back(graph.inputs.emplace_back(&twin));
  }
  Node& end = graph.add_node("", 0, {});
  const Guards guards = graph.guards;
  const std::vector<Edge*> added = splice_graph(*second.graph, arguments, end);
  graph.guards = guards;
  graph.erase(end);
  for (size_t i = 0; i < added.size(); ++i)
    graph.add_output(*added[i],
                     {port_name(second.graph->outputs[i].name), second.graph->outputs[i].declared});
  // The writer settles the names of tensors.
  std::set<std::string> node_names;
  for (Node& node : graph.nodes()) node.name = unique(node.name, node_names);
  name_input_sizes(graph);
}

}  // namespace onnxkit
