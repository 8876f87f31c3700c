// Single values as .pb files, the form that ONNX's test data has.
#pragma once

#include "core/bytes.hpp"
#include "core/type.hpp"

namespace onnxkit {

/// The bytes do not say which message they are, so `type` decides. An unknown type means a tensor.
NamedValue read_onnx_value(std::string_view message, const Type& type);

std::string write_onnx_value(const NamedValue& named, const Type& type);

}  // namespace onnxkit
