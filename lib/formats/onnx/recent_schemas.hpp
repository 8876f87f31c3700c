// The versions of operators that are newer than the linked libonnx.
#pragma once

#include "formats/onnx/schema.hpp"

namespace onnxkit {

/// The last of each that libonnx knows.
inline constexpr int64_t kLibraryOpset = 27;
inline constexpr int64_t kLibraryIrVersion = 13;
inline constexpr DType kLibraryDType = DType::Int2;

/// Adds them to those that it has.
void add_recent_versions(std::string_view op, std::vector<Schema>& versions);

Strings recent_operators();

}  // namespace onnxkit
