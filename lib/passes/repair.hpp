#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Mends what ONNX's checker refuses and has only one sure repair, with a note for each kind.
/// Declared types and the order of nodes need none, since every written model gets its own.
void repair(Module& module);

}  // namespace onnxkit
