#include "media/tokenizer/character_map.hpp"

#include <cstring>

#include "media/tokenizer/characters.hpp"

namespace onnxkit::tokenizing {
namespace {

void require_intact(bool intact) { require(intact, "'precompiled_charsmap' is damaged"); }

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = kDigits.find(digit);
    require_intact(value != std::string_view::npos);
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) {
      count -= 8;
      bytes += static_cast<char>(bits >> count);
    }
  }
  return bytes;
}

/// A node of a double-array trie, as darts-clone packs it. Its child for a byte lies at
/// `own place ^ offset ^ byte` if the label there is that byte, and its value is the child for 0.
struct Unit {
  std::uint32_t bits;

  std::uint32_t label() const { return bits & 0x800000FF; }
  bool has_value() const { return bits & 0x100; }
  std::uint32_t offset() const { return (bits >> 10) << (bits & 0x200 ? 8 : 0); }
  std::uint32_t value() const { return bits & 0x7FFFFFFF; }
};

}  // namespace

CharacterMap::CharacterMap(std::string_view base64) {
  const std::string bytes = from_base64(base64);
  std::uint32_t size = 0;
  require_intact(bytes.size() >= sizeof size);
  std::memcpy(&size, bytes.data(), sizeof size);
  require_intact(size > 0 && size % sizeof(Unit) == 0 && size <= bytes.size() - sizeof size);
  trie_.resize(size / sizeof(Unit));
  std::memcpy(trie_.data(), bytes.data() + sizeof size, size);
  replacements_ = bytes.substr(sizeof size + size);
  require_intact(valid_length(replacements_) == replacements_.size());
}

std::optional<std::string_view> CharacterMap::replacement_of(std::string_view text) const {
  const auto unit_at = [&](std::size_t place) {
    require_intact(place < trie_.size());
    return Unit{trie_[place]};
  };
  std::size_t children = unit_at(0).offset();
  for (const unsigned char byte : text) {
    const Unit child = unit_at(children ^ byte);
    if (byte == 0 || child.label() != byte) break;
    children ^= byte ^ child.offset();
    if (!child.has_value()) continue;
    const std::size_t start = unit_at(children).value();
    require_intact(start <= replacements_.size() && !is_continuation_byte(replacements_[start]));
    return replacements_.c_str() + start;
  }
  return std::nullopt;
}

// SentencePiece takes the longest match at each place. Hugging Face, whose ids these must be, looks
// up a short grapheme as a whole, and any other character by character.
void CharacterMap::apply(Piece& piece, Budget& budget) const {
  constexpr std::size_t kShortGrapheme = 5;
  Piece result;
  std::string_view rest = piece.text;
  const auto advance = [&](std::size_t length, std::string_view replacement) {
    budget.spend_on_pass(length, replacement.size());
    // Hugging Face's offsets overlook what is dropped at the start.
    const bool leads = piece.text.size() - rest.size() < piece.lead || result.text.empty();
    result.text += replacement;
    if (leads && piece.lead > 0) result.lead = result.text.size();
    rest.remove_prefix(length);
  };
  while (!rest.empty()) {
    std::string_view grapheme = rest.substr(0, grapheme_length(rest));
    const auto whole = grapheme.size() <= kShortGrapheme ? replacement_of(grapheme) : std::nullopt;
    if (whole) {
      advance(grapheme.size(), *whole);
      continue;
    }
    while (const auto next = first_character(grapheme)) {
      const std::string_view bytes = grapheme.substr(0, next->length);
      advance(bytes.size(), replacement_of(bytes).value_or(bytes));
      grapheme.remove_prefix(bytes.size());
    }
  }
  piece = std::move(result);
}

}  // namespace onnxkit::tokenizing
