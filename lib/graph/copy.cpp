#include "graph/copy.hpp"

#include "graph/edge_table.hpp"

namespace onnxkit {
namespace {

class Copier {
 public:
  Copier() = default;
  Copier(const Function& function, const Node& call)
      : function_(&function),
        call_(&call),
        prefix_((call.name.empty() ? std::string(unqualified_name(call.op)) : call.name) + "/") {}

  std::unique_ptr<Graph> copy(const Graph& graph) {
    auto result = std::make_unique<Graph>();
    result->name = graph.name;
    result->extras = graph.extras;
    result->guards = graph.guards;
    for (const Edge* input : graph.inputs) result->inputs.push_back(&copy(*input, *result));
    const std::vector<Edge*> results = splice(graph, result->inputs, *result, nullptr);
    for (size_t i = 0; i < results.size(); ++i) {
      require(results[i] != nullptr, "the output '{}' has no value", graph.outputs[i].name);
      result->add_output(*results[i], graph.outputs[i]);
    }
    return result;
  }

  std::vector<Edge*> splice(const Graph& body, const std::vector<Edge*>& arguments, Graph& into,
                            const Node* before) {
    require(arguments.size() <= body.inputs.size(), "it takes {} inputs, but has {}",
            body.inputs.size(), arguments.size());
    twins_.emplace_back(body);
    for (size_t i = 0; i < body.inputs.size(); ++i)
      twins_.back()[*body.inputs[i]] = i < arguments.size() ? arguments[i] : nullptr;
    for (const Edge& edge : body.edges()) {
      if (edge.is_initializer()) twins_.back()[edge] = &copy(edge, into);
    }
    for (const Node& node : body.nodes()) copy(node, into, before);
    std::vector<Edge*> results = twins_of(body.results());
    twins_.pop_back();
    return results;
  }

 private:
  /// An edge that has not been copied, such as one from outside, stays itself.
  std::vector<Edge*> twins_of(std::vector<Edge*> edges) const {
    for (Edge*& edge : edges) {
      if (edge == nullptr) continue;
      const auto table =
          std::ranges::find_if(twins_, [&](const auto& twins) { return twins.covers(*edge); });
      if (table != twins_.end()) edge = (*table)[*edge].value_or(edge);
    }
    return edges;
  }

  std::string renamed(const std::string& name) const {
    return name.empty() ? name : prefix_ + name;
  }

  Edge& copy(const Edge& edge, Graph& into) {
    Edge& twin = into.add_edge(renamed(edge.name));
    static_cast<Fact&>(twin) = edge;
    twin.default_value = edge.default_value;
    twin.declared = edge.declared;
    twin.extras = edge.extras;
    twin.is_annotation = edge.is_annotation;
    return twin;
  }

  void copy(const Node& node, Graph& into, const Node* before) {
    Node& twin = into.add_node(node.op, node.opset, twins_of(node.inputs()), before);
    twin.name = renamed(node.name);
    twin.overload = node.overload;
    twin.extras = node.extras;
    for (const Attribute& attribute : node.attributes) copy(attribute, twin);
    for (const Subgraph& inner : node.subgraphs) {
      twin.subgraphs.push_back({inner.name, copy(*inner.graph), inner.extras});
    }
    for (const Edge* output : node.outputs())
      twins_.back()[*output] = &twin.add_output(copy(*output, into));
  }

  void copy(const Attribute& attribute, Node& into) const {
    const auto* reference = std::get_if<AttributeReference>(&attribute.content);
    if (reference == nullptr || call_ == nullptr) return into.attributes.set(attribute);

    const Attribute* given = call_->attributes.find(reference->name);
    if (given == nullptr) given = function_->defaults.find(reference->name);
    if (given != nullptr) into.attributes.set({attribute.name, given->content, given->extras});
    for (const auto* graphs : {&call_->subgraphs, &function_->default_graphs}) {
      const auto inner = std::ranges::find(*graphs, reference->name, &Subgraph::name);
      if (inner != graphs->end())
        return into.subgraphs.push_back({attribute.name, copy_graph(*inner->graph)});
    }
  }

  const Function* function_ = nullptr;
  const Node* call_ = nullptr;
  std::string prefix_;
  /// For each graph that is being copied, outermost first.
  std::vector<EdgeTable<std::optional<Edge*>>> twins_;
};

}  // namespace

std::unique_ptr<Graph> copy_graph(const Graph& graph) { return Copier().copy(graph); }

std::vector<Edge*> splice_graph(const Graph& body, const std::vector<Edge*>& arguments,
                                Node& before) {
  before.graph().guards.add(body.guards);
  return Copier().splice(body, arguments, before.graph(), &before);
}

std::vector<Edge*> instantiate(const Function& function, const Node& call,
                               const std::vector<Edge*>& arguments, Graph& into,
                               const Node* before) {
  std::vector<Edge*> results =
      Copier(function, call).splice(function.body, arguments, into, before);
  results.resize(call.outputs().size());
  for (size_t i = 0; i < results.size(); ++i) {
    require(results[i] != nullptr || call.output(i).name.empty(), "its function gives no output {}",
            i);
  }
  return results;
}

}  // namespace onnxkit
