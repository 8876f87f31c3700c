#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// The model in another version of ai.onnx, by ONNX's own converter. It needs shapes declared and
/// functions inlined.
Module convert_opset(const Module& module, int64_t opset);

}  // namespace onnxkit
