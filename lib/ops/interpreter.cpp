#include "ops/interpreter.hpp"

#include <unordered_map>

#include "ops/apply.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

/// The values of one run of one graph.
class Scope final : public Context {
 public:
  Scope(Engine chosen, const Scope* outer) : Context(chosen), outer_(outer) {}

  std::vector<Value> run(const Graph& subgraph, std::vector<Value> inputs) override {
    return Scope(engine, this).execute(subgraph, std::move(inputs));
  }

  std::vector<Value> execute(const Graph& graph, std::vector<Value> inputs) {
    require(inputs.size() == graph.inputs.size(), "the graph takes {} inputs, but gets {}",
            graph.inputs.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs[i]] = std::move(inputs[i]);

    std::unordered_map<const Edge*, const Node*> last_reader;
    for (const Node& node : graph.nodes()) {
      for (const Edge* edge : node.dependencies()) last_reader[edge] = &node;
    }
    for (const Edge* edge : graph.results()) last_reader[edge] = nullptr;

    for (const Node& node : graph.nodes()) {
      with_context([&] { return describe(node); }, [&] { execute(node); });
      for (const Edge* edge : node.dependencies()) {
        if (last_reader[edge] == &node) values_.erase(edge);
      }
    }
    return values_of(graph.results());
  }

 private:
  void execute(const Node& node) {
    const Operator* op = find_operator(node);
    require(op != nullptr, "the operator is not supported");
    std::vector<Value> results = evaluate(*op, node, values_of(node.inputs()), *this);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!node.output(i).readers.empty()) values_[&node.output(i)] = std::move(results[i]);
    }
  }

  Value value_of(const Edge& edge) const {
    if (edge.is_initializer()) return edge.constant->load();
    const auto found = values_.find(&edge);
    if (found != values_.end()) return found->second;
    require(outer_ != nullptr, "the tensor '{}' has no value", edge.name);
    return outer_->value_of(edge);
  }

  std::vector<Value> values_of(const std::vector<Edge*>& edges) const {
    std::vector<Value> values;
    values.reserve(edges.size());
    for (const Edge* edge : edges) values.push_back(edge != nullptr ? value_of(*edge) : Value());
    return values;
  }

  const Scope* outer_;
  std::unordered_map<const Edge*, Value> values_;
};

}  // namespace

std::vector<Value> interpret(const Graph& graph, std::vector<Value> inputs, Engine engine) {
  return Scope(engine, nullptr).execute(graph, std::move(inputs));
}

}  // namespace onnxkit
