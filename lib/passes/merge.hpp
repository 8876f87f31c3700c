#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Appends `second` to `first`. Each connection is "OUTPUT=INPUT". Neither may have functions.
/// Nodes keep their opsets, and the module gets the lower one of ai.onnx.
void merge_into(Module& first, const Module& second, const Strings& connections);

}  // namespace onnxkit
