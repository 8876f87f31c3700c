#include "quantise/even_channels.hpp"

#include <cmath>

#include "core/strided.hpp"
#include "graph/edit.hpp"
#include "passes/pattern.hpp"

namespace onnxkit {
namespace {

/// With weights that no other node has, since they would be doubled.
bool is_scalable_convolution(const Node* node) {
  const auto is_own = [](const Edge* edge) {
    return edge->is_initializer() && is_float32(*edge) && edge->readers.size() == 1;
  };
  return node->op == "Conv" && is_own(node->input(1)) &&
         (node->input(2) == nullptr || node->input(2)->is_initializer());
}

/// Whether a positive factor on a channel of its input comes out as it went in.
bool passes_factors(const Node& node) {
  return (node.op == "Relu" || node.op == "LeakyRelu" || node.op == "MaxPool") &&
         node.outputs().size() == 1;
}

/// What becomes of a convolution's result, if only convolutions read that. Otherwise null.
Edge* link_behind(const Node& node) {
  if (!is_scalable_convolution(&node)) return nullptr;
  Edge* edge = &node.output();
  while (only_reader(*edge) != nullptr && passes_factors(*only_reader(*edge)))
    edge = &only_reader(*edge)->output();
  return std::ranges::all_of(edge->readers, is_scalable_convolution) ? edge : nullptr;
}

/// Half of the way to equal ranges. That shares the loss with the filters behind, and leaves room
/// for a channel that the samples showed too little of.
Floats factors_for(const Channels& x) {
  constexpr float kMostFactor = 8;
  Floats factors;
  for (size_t c = 0; c < x.highs.size(); ++c) factors.push_back(std::max(x.highs[c], -x.lows[c]));
  const float loudest = std::ranges::max(factors);
  for (float& factor : factors) {
    const bool is_known = loudest > 0 && std::isfinite(loudest);
    factor = is_known ? std::min(std::sqrt(loudest / std::abs(factor)), kMostFactor) : 1;
  }
  return factors;
}

/// `factor` gets the index of an element.
void scale_input(Node& node, size_t input, FunctionRef<float(int64_t)> factor) {
  const Tensor old = node.input(input)->constant->load();
  Tensor scaled = uninitialized(DType::Float32, old.shape());
  for (int64_t i = 0; i < old.size(); ++i) raw<float>(scaled)[i] = raw<float>(old)[i] * factor(i);
  node.set_input(input, Match(node).constant(scaled, input == 1 ? "filters" : "bias"));
}

void scale_results(Node& convolution, const Floats& factors) {
  const int64_t length = split_at(convolution.input(1)->constant->shape(), 0).inner;
  scale_input(convolution, 1, [&](int64_t i) { return factors[i / length]; });
  if (convolution.input(2) != nullptr)
    scale_input(convolution, 2, [&](int64_t i) { return factors[i]; });
}

void undo_factors(Node& convolution, const Floats& factors) {
  const AxisSplit filters = split_at(convolution.input(1)->constant->shape(), 1);
  const int64_t per_group = filters.outer / convolution.integer("group", 1);
  scale_input(convolution, 1, [&](int64_t i) {
    const int64_t kernel = i / filters.inner;
    return 1 / factors[kernel / filters.size / per_group * filters.size + kernel % filters.size];
  });
}

}  // namespace

void even_out_channels(Module& module, std::span<const Sample> samples, ThreadPool& pool) {
  std::vector<std::pair<Node*, Edge*>> links;
  Activities activities;
  for_each_graph(*module.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (Edge* link = link_behind(node)) {
        links.emplace_back(&node, link);
        activities[link->name].channels.emplace();
      }
    }
  });
  if (links.empty()) return;
  observe(module, samples, activities, pool);
  for (const auto& [source, link] : links) {
    if (!activities.contains(link->name)) continue;
    const Floats factors = factors_for(activities.at(link->name).channels.value());
    scale_results(*source, factors);
    for (Node* reader : link->readers) undo_factors(*reader, factors);
  }
  remove_dead_code(*module.graph);
}

}  // namespace onnxkit
