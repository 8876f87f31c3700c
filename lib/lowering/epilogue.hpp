// The element-wise nodes that a kernel can take on as it stores its results.
#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

/// The node as a function of its first input, which is float32.
std::optional<Unary> unary_of(const Node& node);

/// What follows a layer: a bias, a residual and an activation, any of which may be missing.
struct Epilogue {
  /// What the layer brings along, and what its kernel can do.
  struct Layer {
    Edge* bias = nullptr;
    /// Whether an Add along the last axis may become the bias.
    bool takes_bias = true;
    bool takes_residual = false;
  };
  /// What the kernel keeps.
  struct Settings {
    Unary activation{};
    /// Whether the bias is from an Add, and so is known to fit but may have more axes.
    bool took_bias = false;
    /// For its name: "+bias+Relu".
    std::string suffix{};
  };

  /// One value per element of the last axis.
  Edge* bias = nullptr;
  Edge* residual = nullptr;
  Settings settings{};
  /// The last node that is taken in; at least the layer itself.
  Node* end;

  static Epilogue after(Node& node, const Layer& layer);

  /// Puts a kernel's result in the place of the layer and its epilogue.
  void replace(const Node& node, Edge& result) const;
};

}  // namespace onnxkit
