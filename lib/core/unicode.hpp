#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxkit {

struct Character {
  char32_t code;
  /// In bytes of UTF-8.
  std::size_t length;
};

/// Nothing unless the text starts with well-formed UTF-8.
std::optional<Character> first_character(std::string_view text);

/// A number beyond Unicode becomes U+FFFD.
std::string to_utf8(char32_t code);
/// A byte that starts no character becomes U+FFFD.
std::u32string from_utf8(std::string_view text);

bool is_utf8(std::string_view text);

/// The form in which two spellings that differ only in case are equal.
std::string fold_case(std::string_view text);

/// Editors on Windows put one in front of UTF-8.
std::string_view without_byte_order_mark(std::string_view text);

/// Refuses text that begins with UTF-16's mark.
void refuse_utf16(std::string_view text);

/// Whether a terminal may take it as a command.
bool is_control(char32_t code);

/// The columns that the text takes in a terminal.
std::size_t display_width(std::string_view text);

}  // namespace onnxkit
