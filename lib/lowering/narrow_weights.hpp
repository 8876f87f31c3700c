// Weights that the float kernels read in fewer than 32 bits.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Weights of fewer elements are a negligible part of a model, and are simply widened.
inline constexpr int64_t kLargeWeight = 1 << 14;

/// The panels in which the node's kernel reads this input, if it reads panels.
std::optional<ColumnAxis> panel_axis(const Node& node, size_t input);

}  // namespace onnxkit
