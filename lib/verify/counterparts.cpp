#include "verify/counterparts.hpp"

#include <ranges>

namespace onnxkit {
namespace {

/// The float tensor of which the node gives a rounded or widened copy, or null.
const Edge* source_of_copy(const Node& node) {
  if (node.op == "Cast" && is_float(node.input(0)->type.dtype) &&
      is_float(node.output().type.dtype))
    return node.input(0);
  const Node* quantiser = node.op == "DequantizeLinear" ? node.input(0)->producer : nullptr;
  const bool quantises = quantiser != nullptr && (quantiser->op == "QuantizeLinear" ||
                                                  quantiser->op == "DynamicQuantizeLinear");
  return quantises ? quantiser->input(0) : nullptr;
}

bool is_clamp(const Node* node) {
  return node != nullptr && (node->op == "Relu" || node->op == "Clip");
}

/// A quantiser clamps anyway, so converters drop a Relu or Clip in front of one. The layer before
/// then has the name of the clamped tensor, and the values of the unclamped one.
void match_dropped_clamps(const Graph& original, const Graph& converted, Counterparts& matches) {
  Counterparts unclamped;
  for (const Node& node : original.nodes()) {
    if (is_clamp(&node)) unclamped[node.output().name] = node.input(0)->name;
  }
  const auto quantises = [](const Node* reader) { return reader->op == "QuantizeLinear"; };
  for (const Edge& edge : converted.edges()) {
    if (edge.producer == nullptr || is_clamp(edge.producer) || edge.readers.empty() ||
        source_of_copy(*edge.producer) != nullptr || !std::ranges::all_of(edge.readers, quantises))
      continue;
    const auto match = matches.find(edge.name);
    if (match != matches.end() && unclamped.contains(match->second))
      match->second = unclamped.at(match->second);
  }
}

}  // namespace

void match_across_conversions(const Graph& original, const Graph& converted,
                              Counterparts& matches) {
  const auto hand_on = [&](const Edge& from, const Edge& to) {
    if (matches.contains(from.name)) matches.emplace(to.name, matches.at(from.name));
  };
  for (const Node& node : converted.nodes()) {
    if (const Edge* source = source_of_copy(node)) hand_on(*source, node.output());
  }
  // At an output it is the copy that keeps the name.
  for (const Node& node : std::views::reverse(converted.nodes())) {
    if (const Edge* source = source_of_copy(node)) hand_on(node.output(), *source);
  }
  match_dropped_clamps(original, converted, matches);
}

std::vector<NamedValue> in_order_of(std::span<const NamedValue> expected,
                                    std::span<const NamedValue> actual) {
  std::vector<NamedValue> ordered;
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const auto named = std::ranges::find(actual, expected[i].name, &NamedValue::name);
    ordered.push_back(named != actual.end() ? *named : actual[i]);
  }
  return ordered;
}

}  // namespace onnxkit
