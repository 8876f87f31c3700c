// Moving a model between versions of ai.onnx. Its own functions must have been inlined. Other
// domains stay as they are.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// The first version of ai.onnx for which there are rules.
constexpr int64_t kOldestOpset = 7;

/// Each takes the nodes that are on one side of `opset` there, and sets the module's versions to
/// match. They refuse the nodes that cannot keep their meaning, all in one error.
void raise_opset(Module& module, int64_t opset);
void lower_opset(Module& module, int64_t opset);

}  // namespace onnxkit
