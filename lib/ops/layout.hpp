#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// A Transpose node's checked permutation.
Ints permutation_of(const Node& transpose, int64_t rank);

}  // namespace onnxkit
