#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "media/tokenizer/budget.hpp"
#include "media/tokenizer/piece.hpp"

namespace onnxkit::tokenizing {

/// SentencePiece's precompiled normaliser. Decoded from base64, it is laid out as
///
///     size of the trie in bytes (32 bits) | trie | replacements, each ended by a zero
///
/// where the trie maps text to the offset of its replacement.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view base64);

  void apply(Piece& piece, Budget& budget) const;

 private:
  /// That of the shortest start of `text` that has one.
  std::optional<std::string_view> replacement_of(std::string_view text) const;

  std::vector<std::uint32_t> trie_;
  std::string replacements_;
};

}  // namespace onnxkit::tokenizing
