// Reading a tensor through the nodes that only rearrange or scale another.
#pragma once

#include <array>
#include <optional>

#include "graph/graph.hpp"

namespace onnxkit {

/// Element i of the tensor is `scale` times element `offset + i . strides` of `base`.
struct StridedView {
  /// Exporters take a handful of steps; the bound keeps a long chain off the stack.
  static constexpr int kMostSteps = 12;

  Edge* base;
  Dims shape, strides;
  Dim offset = 0;
  double scale = 1;
  /// Each position of the second axis stands for this many neighbours.
  int64_t group = 1;

  /// The edge as it is. Nothing unless it is float32, of known rank, and not always empty.
  static std::optional<StridedView> dense(Edge& edge);
  /// The edge, traced back through at most `steps` nodes.
  static std::optional<StridedView> traced(Edge& edge, int steps = kMostSteps);
  /// The same if that leaves its rows dense and unscaled, and otherwise the edge as it is.
  static std::optional<StridedView> by_rows(Edge& edge);
};

using FourSteps = std::array<int64_t, 4>;

/// The steps that read a dense tensor as if it were broadcast to four axes.
FourSteps broadcast_steps(const Shape& shape);

}  // namespace onnxkit
