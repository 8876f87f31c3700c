// The nodes whose weights are worth making smaller.
#pragma once

#include <functional>

#include "graph/module.hpp"
#include "passes/pattern.hpp"

namespace onnxkit {

struct Layer {
  enum Kind : std::uint8_t { Product, Convolution, Table, Recurrence, Other };

  Kind kind;
  const Node* node;
  /// For a product, as [depth, columns].
  Weight weight;
  /// Whether another layer has the same weight. Fitting it to this one's inputs would double it.
  bool is_shared = false;

  // A method fills these in.
  std::string_view method{};
  /// Replaces a copy of the node.
  std::function<void(Node&)> rewrite{};

  const std::string& input() const { return node->input(0)->name; }
};

/// How reports and `--keep` call a node.
inline std::string name_of(const Node& node) {
  return node.name.empty() ? node.output().name : node.name;
}

/// Subgraphs' too, in the order of `for_each_node`.
std::vector<Layer> layers_of(const Graph& graph);

/// Builds the product in the layer's place. `correction` is added to each row, unless it is empty.
void replace_product(Node& layer, const Floats& correction, FunctionRef<Edge*(const Match&)> build);

}  // namespace onnxkit
