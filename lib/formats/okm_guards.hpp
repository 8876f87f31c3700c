// The part of a .okm file that holds its guards. See docs/native-format.md.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// The guards must be in axis symbols. Empty if there are none.
std::string write_guards(const Graph& top);

void read_guards(std::string_view text, Graph& top);

}  // namespace onnxkit
