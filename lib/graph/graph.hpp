// The graph that every command works on.
//
// Nodes point at edges, so names are only labels: they need not be unique, and the writer settles
// clashes. A node in a subgraph points straight at the outer edges that it reads.
#pragma once

#include <deque>
#include <list>

#include "core/function_ref.hpp"
#include "graph/attributes.hpp"
#include "graph/guards.hpp"

namespace onnxkit {

class Graph;
class Node;
struct Operator;

/// What is known about a value before the model runs.
struct Fact {
  Type type{};
  /// The value itself.
  std::optional<Weight> constant{};
  /// The elements of a small integer tensor that is made from sizes.
  std::optional<Dims> elements{};

  static Fact of(const Weight& weight);
  static Fact of(const Value& value);
};

/// What the file says about a value, to the letter: a size may be -1 or have any name.
struct Declaration {
  Type type{};
  Extras extras{};
};

/// A value in a graph: an input, an initializer or a node's output.
struct Edge : Fact {
  /// Empty for an output that its node leaves out.
  std::string name;
  Graph* graph = nullptr;
  /// Its place among the graph's edges.
  size_t index = 0;
  Node* producer = nullptr;
  /// One entry per use. A graph's outputs count, as uses by its sink.
  std::list<Node*> readers;
  /// The value of an input that the caller leaves out.
  std::optional<Weight> default_value;
  std::optional<Declaration> declared;
  /// Of the initializer.
  Extras extras;
  /// Whether the graph's `quantization_annotation` names it, so that it stays without a reader.
  bool is_annotation = false;

  bool is_initializer() const { return producer == nullptr && constant.has_value(); }
};

struct Subgraph {
  std::string name;
  std::unique_ptr<Graph> graph;
  Extras extras{};
};

class Node {
 public:
  explicit Node(Graph& graph) : graph_(&graph) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// "Conv", or "domain::Name" outside ai.onnx. Empty for a graph's sink.
  std::string op;
  /// The imported version of the operator's domain.
  int64_t opset = 0;
  std::string name;
  /// Tells apart local functions of one name.
  std::string overload;
  Attributes attributes;
  std::vector<Subgraph> subgraphs;
  Extras extras;
  /// Set by inference if the node's checks involve a size that depends on data. No guard can make
  /// those before a run, so no rewrite may drop the node.
  bool checks_data = false;
  /// Set by lowering: what runs the node in place of its plain operator, or else why nothing does.
  std::shared_ptr<const Operator> kernel;
  std::string why_slow;

  Graph& graph() const { return *graph_; }

  /// An optional input that is left out is null.
  const std::vector<Edge*>& inputs() const { return inputs_; }
  /// Null past the end, too.
  Edge* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  /// Lengthens the list if need be.
  void set_input(size_t index, Edge* edge);

  const std::vector<Edge*>& outputs() const { return outputs_; }
  Edge& output(size_t index = 0) const { return *outputs_.at(index); }
  /// Becomes the producer of an edge that has none.
  Edge& add_output(Edge& edge);
  Edge& add_output(std::string edge_name);

  /// Drops the inputs and outputs beyond these numbers, which must be ones that are left out.
  void shorten(size_t inputs, size_t outputs);

  /// Refuses a missing one.
  Graph& subgraph(std::string_view attribute) const;
  /// Every edge that the node needs: its inputs, then what its subgraphs read from outside.
  std::vector<Edge*> dependencies() const;

  int64_t integer(std::string_view key) const { return attributes.get<int64_t>(key); }
  int64_t integer(std::string_view key, int64_t fallback) const {
    return attributes.get(key, fallback);
  }
  bool flag(std::string_view key, bool fallback = false) const {
    return integer(key, fallback) != 0;
  }
  float real(std::string_view key, float fallback) const { return attributes.get(key, fallback); }
  std::string text(std::string_view key, std::string fallback) const {
    return attributes.get(key, std::move(fallback));
  }
  Ints integers(std::string_view key, Ints fallback = {}) const {
    return attributes.get(key, std::move(fallback));
  }

 private:
  friend class Graph;

  Graph* graph_;
  std::list<Node>::iterator position_;
  std::vector<Edge*> inputs_;
  std::vector<std::list<Node*>::iterator> reader_entries_;  // one per input
  std::vector<Edge*> outputs_;
};

/// A graph's output keeps its name, whichever edge comes to supply it.
struct Output {
  std::string name;
  Declaration declared{};
};

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::string name;
  Extras extras;
  std::vector<Edge*> inputs;
  /// In step with `results()`.
  std::vector<Output> outputs;
  /// What its sizes must fulfil whenever it runs, because rewrites have relied on it.
  Guards guards;

  /// In an order in which they can run.
  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  /// Includes edges that nothing uses any more.
  std::deque<Edge>& edges() { return edges_; }
  const std::deque<Edge>& edges() const { return edges_; }
  /// The edges that supply the outputs.
  const std::vector<Edge*>& results() const { return sink_.inputs(); }
  /// The edges of enclosing graphs that this one and its subgraphs read, each once.
  std::vector<Edge*> captures() const;

  Edge& add_edge(std::string edge_name);
  Edge& add_initializer(std::string edge_name, const Weight& weight);
  /// A node without outputs yet, placed before `before` or else last.
  Node& add_node(std::string op, int64_t opset, const std::vector<Edge*>& node_inputs,
                 const Node* before = nullptr);
  void add_output(Edge& edge, Output output);
  void clear_outputs();

  /// Removes the node, and leaves its outputs without a producer.
  void erase(Node& node);
  /// Puts `order`, a permutation of the nodes, into effect.
  void reorder(const std::vector<Node*>& order);

 private:
  // Nodes unlink themselves from edges when destroyed, so the edges must outlive them.
  std::deque<Edge> edges_;
  std::list<Node> nodes_;
  Node sink_{*this};
};

/// "node '/fc/Gemm' (Gemm)", for messages.
std::string describe(const Node& node);

/// Visits the graph and then, at any depth, its subgraphs.
void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> visit);

/// The same graphs, in that order.
std::vector<const Graph*> all_graphs(const Graph& graph);

/// Visits every node, subgraphs' included.
void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit);

}  // namespace onnxkit
