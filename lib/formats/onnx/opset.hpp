#pragma once

#include "graph/module.hpp"

namespace onnxkit {

int64_t first_ir_version_with(const Opsets& opsets);

/// Refuses a number that is no version of ai.onnx.
void require_known_opset(int64_t opset);

/// The model in another version of ai.onnx, by libonnx, for those before 7. It needs shapes
/// declared and functions inlined.
Module convert_opset(const Module& module, int64_t opset);

}  // namespace onnxkit
