#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Refuses a value that does not have the input's type, or its fixed sizes.
void check_input(const Edge& input, const Value& value);

}  // namespace onnxkit
