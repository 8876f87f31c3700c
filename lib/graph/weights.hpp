#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Visits every tensor that the model stores, with a name for it: initializers, defaults and
/// attributes, in subgraphs and functions too.
void for_each_weight(const Module& module,
                     FunctionRef<void(const std::string& name, const Weight&)> visit);

/// What they take in an ONNX file.
int64_t weight_bytes(const Module& module);

}  // namespace onnxkit
