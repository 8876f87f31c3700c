#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// The tensor from `file` in the input's type and with any missing batch axis, which a note tells.
/// Refuses another shape, and a conversion that would change an integer.
Tensor fit_input(const Edge& input, const Tensor& tensor, const std::string& file);

}  // namespace onnxkit
