#pragma once

#include <string>
#include <string_view>

namespace onnxkit::tokenizing {

/// Respells for PCRE2 a regular expression of Oniguruma, the library that Hugging Face uses.
/// Refuses what the two would read differently and has no translation here.
std::string from_oniguruma(std::string_view expression);

}  // namespace onnxkit::tokenizing
