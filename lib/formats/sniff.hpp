// Telling what a file is from its first bytes, so that a refusal can say what was found.
#pragma once

#include <string_view>

namespace onnxkit {

/// Whether it begins as text does. Protobuf's tags are control characters, and come early.
bool looks_like_text(std::string_view content);

/// Refuses what stands in for a download that failed: nothing, a Git LFS pointer or a web page.
void refuse_placeholder(std::string_view content);

/// Refuses placeholders, and formats that are mistaken for `wanted`, such as "an ONNX model".
/// Returns if it does not recognise the content.
void refuse_lookalike(std::string_view content, std::string_view wanted);

}  // namespace onnxkit
