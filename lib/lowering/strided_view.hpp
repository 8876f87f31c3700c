// Reading a tensor through the nodes that only rearrange or scale another.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace onnxkit {

/// Element i of the tensor is `scale` times element `offset + i . strides` of `base`.
struct StridedView {
  Edge* base;
  Dims shape, strides;
  Dim offset = 0;
  double scale = 1;
  /// Each position of the second axis stands for this many neighbours.
  int64_t group = 1;

  /// The edge as it is. Nothing unless it is float32, of known rank, and not always empty.
  static std::optional<StridedView> dense(Edge& edge);
  /// The edge, traced back as far as possible.
  static std::optional<StridedView> traced(Edge& edge);
};

}  // namespace onnxkit
