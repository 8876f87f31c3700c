#include "graph/graph.hpp"

#include <unordered_set>

#include "core/text.hpp"

namespace onnxkit {

Fact Fact::of(const Weight& weight) { return {{weight.dtype(), to_dims(weight.shape())}, weight}; }

Fact Fact::of(const Value& value) {
  return value.is_tensor() ? of(Weight(value.tensor())) : Fact{type_of(value)};
}

Node::~Node() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) inputs_[i]->readers.erase(reader_entries_[i]);
  }
}

void Node::set_input(size_t index, Edge* edge) {
  if (index >= inputs_.size()) {
    inputs_.resize(index + 1);
    reader_entries_.resize(index + 1);
  }
  if (inputs_[index] != nullptr) inputs_[index]->readers.erase(reader_entries_[index]);
  inputs_[index] = edge;
  if (edge != nullptr) reader_entries_[index] = edge->readers.insert(edge->readers.end(), this);
}

Edge& Node::add_output(Edge& edge) {
  edge.producer = this;
  return *outputs_.emplace_back(&edge);
}

Edge& Node::add_output(std::string edge_name) {
  return add_output(graph_->add_edge(std::move(edge_name)));
}

void Node::shorten(size_t inputs, size_t outputs) {
  inputs_.resize(inputs);
  reader_entries_.resize(inputs);
  for (Edge* output : std::span(outputs_).subspan(outputs)) output->producer = nullptr;
  outputs_.resize(outputs);
}

Graph& Node::subgraph(std::string_view attribute) const {
  const auto found = std::ranges::find(subgraphs, attribute, &Subgraph::name);
  require(found != subgraphs.end(), "the graph attribute '{}' is missing", attribute);
  return *found->graph;
}

std::vector<Edge*> Node::dependencies() const {
  std::vector<Edge*> edges = inputs_;
  std::erase(edges, nullptr);
  for (const Subgraph& inner : subgraphs) {
    for (Edge* edge : inner.graph->captures()) edges.push_back(edge);
  }
  return edges;
}

std::vector<Edge*> Graph::captures() const {
  std::vector<Edge*> outer;
  std::unordered_set<const Edge*> seen;
  const auto collect = [&](const Node& node) {
    for (Edge* edge : node.dependencies()) {
      if (edge->graph != this && seen.insert(edge).second) outer.push_back(edge);
    }
  };
  std::ranges::for_each(nodes_, collect);
  collect(sink_);
  return outer;
}

Edge& Graph::add_edge(std::string edge_name) {
  Edge& edge = edges_.emplace_back();
  edge.name = std::move(edge_name);
  edge.graph = this;
  edge.index = edges_.size() - 1;
  return edge;
}

Edge& Graph::add_initializer(std::string edge_name, const Weight& weight) {
  Edge& edge = add_edge(std::move(edge_name));
  static_cast<Fact&>(edge) = Fact::of(weight);
  return edge;
}

Node& Graph::add_node(std::string op, int64_t opset, const std::vector<Edge*>& node_inputs,
                      const Node* before) {
  const auto position = nodes_.emplace(before != nullptr ? before->position_ : nodes_.end(), *this);
  Node& node = *position;
  node.position_ = position;
  node.op = std::move(op);
  node.opset = opset;
  for (size_t i = 0; i < node_inputs.size(); ++i) node.set_input(i, node_inputs[i]);
  return node;
}

void Graph::add_output(Edge& edge, Output output) {
  sink_.set_input(outputs.size(), &edge);
  outputs.push_back(std::move(output));
}

void Graph::clear_outputs() {
  for (size_t i = 0; i < outputs.size(); ++i) sink_.set_input(i, nullptr);
  sink_.inputs_.clear();
  outputs.clear();
}

void Graph::erase(Node& node) {
  for (Edge* edge : node.outputs()) {
    if (edge->producer == &node) edge->producer = nullptr;
  }
  nodes_.erase(node.position_);
}

void Graph::reorder(const std::vector<Node*>& order) {
  for (const Node* node : order) nodes_.splice(nodes_.end(), nodes_, node->position_);
}

std::string describe(const Node& node) {
  if (!node.name.empty()) return str("node {} ({})", quote(node.name), printable(node.op));
  for (const Edge* edge : node.outputs()) {
    if (edge->name.empty()) continue;
    return str("the {} node that makes {}", printable(node.op), quote(edge->name));
  }
  return str("an unnamed {} node", printable(node.op));
}

void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> visit) {
  visit(graph);
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& inner : node.subgraphs) for_each_graph(*inner.graph, visit);
  }
}

std::vector<const Graph*> all_graphs(const Graph& graph) {
  std::vector<const Graph*> graphs = {&graph};
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& inner : node.subgraphs)
      std::ranges::copy(all_graphs(*inner.graph), std::back_inserter(graphs));
  }
  return graphs;
}

void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit) {
  for (const Node& node : graph.nodes()) {
    visit(node);
    for (const Subgraph& inner : node.subgraphs) for_each_node(*inner.graph, visit);
  }
}

}  // namespace onnxkit
