#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// The first version of ai.onnx from which there are rules.
constexpr int64_t kOldestRaisedOpset = 7;

/// Moves the module up to this version of ai.onnx, and refuses a node that cannot keep its meaning
/// there. The module's own functions must have been inlined.
void raise_opset(Module& module, int64_t opset);

}  // namespace onnxkit
