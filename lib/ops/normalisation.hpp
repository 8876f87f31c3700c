#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// How Softmax and its kin group a tensor: `size` elements, `inner` apart, are normalised together.
AxisSplit softmax_groups(const Node& node, const Shape& shape);

}  // namespace onnxkit
