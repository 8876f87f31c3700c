#pragma once

#include <optional>

#include "core/bytes.hpp"

namespace onnxkit {

/// The first thing for which libonnx's full checker would refuse an ONNX file, binary or text.
/// Operators and types that are newer than the library are left out.
std::optional<std::string> checker_complaint(const Bytes& file);

}  // namespace onnxkit
