#pragma once

#include <string>
#include <string_view>

namespace onnxkit {

std::string to_utf8(char32_t code);
/// A byte that starts no character becomes U+FFFD.
std::u32string from_utf8(std::string_view text);

}  // namespace onnxkit
