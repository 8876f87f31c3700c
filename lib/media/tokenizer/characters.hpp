// Classes of characters, as Hugging Face draws them, and walks over UTF-8.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/unicode.hpp"

namespace onnxkit::tokenizing {

bool is_space(char32_t code);
bool is_number(char32_t code);
/// All ASCII symbols count too.
bool is_punctuation(char32_t code);
/// Control, format and private characters.
bool is_unprintable(char32_t code);
bool is_mark(char32_t code);
bool is_nonspacing_mark(char32_t code);
/// The Han ideographs that BERT knew of.
bool is_ideograph(char32_t code);

/// Takes no account of neighbours, so a final sigma gets no form of its own.
std::string to_lower(char32_t code);

/// The bytes before the first that starts no character.
std::size_t valid_length(std::string_view text);

// The rest take valid UTF-8.

/// Empty for an empty text.
std::string_view last_character_bytes(std::string_view text);
std::size_t count_characters(std::string_view text);
/// In bytes.
std::size_t leading_space(std::string_view text);
std::size_t trailing_space(std::string_view text);
/// The bytes of the first extended grapheme cluster.
std::size_t grapheme_length(std::string_view text);

inline bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace onnxkit::tokenizing
