// The versions of operators that are newer than the linked libonnx.
#pragma once

#include "formats/onnx/schema.hpp"

namespace onnxkit {

/// The last opset that libonnx knows.
inline constexpr int64_t kLibraryOpset = 27;

/// Adds them to those that it has.
void add_recent_versions(std::string_view op, std::vector<Schema>& versions);

Strings recent_operators();

}  // namespace onnxkit
