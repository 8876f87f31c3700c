#include <cmath>

#include "core/cast.hpp"
#include "graph/edit.hpp"
#include "passes/schema_checks.hpp"
#include "quantise/methods.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

/// Half of float16's largest value, since other inputs will go beyond the samples.
constexpr double kLargest = 32752;
/// A constant that lies wholly below float16's normal numbers, such as an epsilon, would be lost.
constexpr double kSmallest = 0x1p-14;

/// Each tensor keeps the type in which its node makes it, and a Cast gives the other if need be.
class Halver {
 public:
  Halver(int64_t opset, const Nodes& layers, const Activities& activities,
         FunctionRef<bool(const Node&)> is_kept)
      : opset_(opset), layers_(layers), activities_(activities), is_kept_(is_kept) {}

  std::vector<const Node*> overflowing;

  void halve(Graph& graph) {
    // Casts are appended on the way, and are not to be visited.
    std::vector<Node*> nodes;
    for (Node& node : graph.nodes()) nodes.push_back(&node);
    for (Node* node : nodes) {
      visit(*node);
      for (const Subgraph& inner : node->subgraphs) halve(*inner.graph);
    }
    const std::vector<Edge*> results = graph.results();
    const std::vector<Output> outputs = graph.outputs;
    graph.clear_outputs();
    for (size_t i = 0; i < results.size(); ++i)
      graph.add_output(narrow_.contains(results[i]) ? other_form(*results[i]) : *results[i],
                       outputs[i]);
  }

 private:
  void visit(Node& node) {
    if (node.op == "Shape" || node.op == "Size") return;
    const std::vector<size_t> inputs = inputs_to_halve(node);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      Edge* edge = node.input(i);
      if (edge != nullptr && narrow_.contains(edge) != (std::ranges::count(inputs, i) > 0))
        node.set_input(i, &other_form(*edge));
    }
    for (Edge* edge : node.outputs()) {
      if (!inputs.empty() && is_float32(*edge)) narrow_.insert(edge);
    }
  }

  /// None if the node stays float32. What does not follow a layer does, such as sizes and
  /// positions.
  std::vector<size_t> inputs_to_halve(const Node& node) {
    std::vector<size_t> inputs = float16_inputs(node);
    const auto is_narrow = [&](size_t i) { return narrow_.contains(node.input(i)); };
    if (inputs.empty() || is_kept_(node) ||
        !(layers_.contains(&node) || std::ranges::any_of(inputs, is_narrow)))
      return {};
    if (std::ranges::all_of(inputs, [&](size_t i) { return fits(*node.input(i)); }) &&
        std::ranges::all_of(node.outputs(), [&](const Edge* edge) { return fits(*edge); }))
      return inputs;
    overflowing.push_back(&node);
    return {};
  }

  bool fits(const Edge& edge) const {
    if (!is_float32(edge)) return true;
    if (edge.is_initializer()) {
      const Statistics values(edge.constant->load());
      const double peak = std::max(-values.min, values.max);
      const bool is_lost = peak > kLargest || (peak > 0 && peak < kSmallest);
      return !is_lost;
    }
    const auto found = activities_.find(edge.name);
    return found == activities_.end() || found->second.peak <= kLargest;
  }

  Edge& other_form(Edge& edge) {
    Edge*& other = other_forms_[&edge];
    if (other != nullptr) return *other;
    const DType dtype = narrow_.contains(&edge) ? DType::Float32 : DType::Float16;
    if (edge.is_initializer()) {
      const auto narrowed = [wide = *edge.constant] { return cast(wide.load(), DType::Float16); };
      other = &edge.graph->add_initializer(
          edge.name, Weight::computed(dtype, edge.constant->shape(), narrowed));
      return *other;
    }
    Node& cast = edge.graph->add_node("Cast", opset_, {&edge});
    cast.attributes.set({"to", static_cast<int64_t>(dtype)});
    other = &cast.add_output(str("{}/{}", edge.name, dtype));
    return *other;
  }

  int64_t opset_;
  const Nodes& layers_;
  const Activities& activities_;
  FunctionRef<bool(const Node&)> is_kept_;
  std::set<const Edge*> narrow_;
  std::map<const Edge*, Edge*> other_forms_;
};

}  // namespace

std::vector<const Node*> halve(Module& module, const Nodes& layers, const Activities& activities,
                               FunctionRef<bool(const Node&)> is_kept) {
  Halver halver(module.opsets.at(""), layers, activities, is_kept);
  halver.halve(*module.graph);
  for_each_graph(*module.graph, [](Graph& graph) { sort_nodes(graph); });
  return halver.overflowing;
}

}  // namespace onnxkit
