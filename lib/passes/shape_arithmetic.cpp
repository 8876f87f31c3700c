// The small integer tensors that exporters compute from shapes.
#include <unordered_map>
#include <unordered_set>

#include "graph/edit.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {

std::optional<Ints> reshape_target(const std::optional<Dims>& from, const Dims& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_number() && to[axis] != 0) {
      target.push_back(to[axis].number());
    } else {
      target.push_back(from && axis < from->size() && (*from)[axis] == to[axis] ? 0 : -1);
    }
  }
  // Beside a size that may be 0, a -1 could stand for anything.
  const auto open = std::ranges::count(target, -1);
  if (open > 1 || (open == 1 && std::ranges::count(target, 0) > 0)) return std::nullopt;
  return target;
}

namespace {

bool has_known_elements(const Edge& edge) {
  return edge.elements && std::ranges::all_of(*edge.elements, &Dim::is_known);
}

Edge* constant_target(const Match& m) {
  Edge& x = *m.root().input(0);
  if (m.root().input(1)->constant || rank_of(m.result()) < 0) return nullptr;
  auto target = reshape_target(x.type.shape, *m.result().type.shape);
  return target ? m.build("Reshape", {&x, m.integers(*target, "shape")}) : nullptr;
}

/// Finds, among what may be thousands of inputs, the few whose shapes could hold some sizes.
class InputsBySize {
 public:
  explicit InputsBySize(const Graph& graph) {
    std::unordered_set<std::string> shapes;
    for (Edge* input : graph.inputs) {
      if (rank_of(*input) < 0 || !shapes.insert(to_string(*input->type.shape)).second) continue;
      for (const Dim& size : *input->type.shape) inputs_[to_string(size)].push_back(input);
    }
  }

  /// The inputs that have the rarest of the sizes, in order; of several with one shape, the first.
  std::span<Edge* const> candidates(const Dims& sizes) const {
    std::span<Edge* const> fewest;
    for (const Dim& size : sizes) {
      const auto found = inputs_.find(to_string(size));
      if (found == inputs_.end()) return {};
      if (fewest.empty() || found->second.size() < fewest.size()) fewest = found->second;
    }
    return fewest;
  }

 private:
  std::unordered_map<std::string, std::vector<Edge*>> inputs_;
};

/// A run of an input's sizes is one Shape node, however it was put together.
Edge* as_input_shape(const Match& m, const InputsBySize& inputs) {
  const Dims& sizes = *m.result().elements;
  const Node& node = m.root();
  if (rank_of(m.result()) != 1 || m.result().type.dtype != DType::Int64 ||
      !domain_of(node.op).empty() || sizes.empty())
    return nullptr;
  if (node.op == "Shape" && node.input(0)->producer == nullptr) return nullptr;
  for (Edge* input : inputs.candidates(sizes)) {
    const Dims& shape = *input->type.shape;
    if (shape == sizes) return m.build("Shape", {input});
    const auto run = std::ranges::search(shape, sizes);
    if (run.empty() || m.opset() < 15) continue;
    return m.build("Shape", {input},
                   {{"start", run.begin() - shape.begin()}, {"end", run.end() - shape.begin()}});
  }
  return nullptr;
}

int64_t reuse_sizes(Graph& graph) {
  int64_t count = 0;
  const InputsBySize inputs(graph);
  std::unordered_map<std::string, Edge*> first_with;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (node.outputs().size() != 1 || !has_known_elements(node.output())) continue;
    const std::string key = str("{}{}", node.output().type, *node.output().elements);
    Edge*& first = first_with[key];
    // An earlier one may have gone with its last reader.
    if (first == nullptr || first->producer == nullptr) first = as_input_shape(Match(node), inputs);
    if (first == nullptr) {
      first = &node.output();
    } else {
      replace_node(node, *first);
      ++count;
    }
  }
  return count;
}

}  // namespace

int64_t fold_shape_arithmetic(Graph& graph) {
  static const Rules rules = {{{"Reshape", {Pattern(), Pattern()}}, constant_target}};
  int64_t count = apply_rules(graph, rules);
  for_each_graph(graph, [&](Graph& inner) { count += reuse_sizes(inner); });
  return count;
}

}  // namespace onnxkit
