// The element-wise nodes that a kernel can take on as it stores its results.
#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

/// The node as a function of its first input, which is float32.
std::optional<Unary> unary_of(const Node& node);

/// What follows a layer, in this order. Any part may be missing.
struct Tail {
  /// One value per element of the last axis.
  Edge* bias = nullptr;
  Edge* residual = nullptr;
  Unary activation{};
  /// The last node that is taken in; at least the layer itself.
  Node* end;

  /// `bias` is the layer's own, if it has one.
  static Tail after(Node& layer, Edge* bias, bool takes_residual);

  /// Puts a kernel's result in the place of the layer and its tail.
  void replace(const Node& layer, Edge& result) const;
};

}  // namespace onnxkit
