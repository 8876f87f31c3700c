#pragma once

#include "core/type.hpp"

namespace onnxkit {

/// As ONNX's documents and other runtimes spell a type: "seq(tensor(float))". It has no shape.
std::string onnx_name(const Type& type);

}  // namespace onnxkit
