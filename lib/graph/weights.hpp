#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Visits every tensor that the model stores: initializers, defaults and attributes, in subgraphs
/// and functions too.
void for_each_weight(const Module& module, FunctionRef<void(const Weight&)> visit);

}  // namespace onnxkit
