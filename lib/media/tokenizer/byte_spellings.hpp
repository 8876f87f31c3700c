// The two ways in which a vocabulary of text holds bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "media/tokenizer/piece.hpp"

namespace onnxkit::tokenizing {

/// Byte level: each byte becomes a visible character, a space for instance "Ġ".
void spell_bytes(Piece& piece);

/// Appends the bytes that a token spells. One with any other character stands for itself.
void append_spelled_bytes(std::string_view token, std::string& bytes);

/// Byte fallback: "<0x0A>".
std::string fallback_token(char byte);
std::optional<char> fallback_byte(std::string_view token);

}  // namespace onnxkit::tokenizing
