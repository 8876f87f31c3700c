#include "media/tokenizer/characters.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "media/tokenizer/unicode_versions.hpp"

namespace onnxkit::tokenizing {
namespace {

utf8proc_category_t category(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_between(utf8proc_category_t found, utf8proc_category_t first, utf8proc_category_t last) {
  return found >= first && found <= last;
}

/// As it was in Unicode 8, where that bears on the classes below.
utf8proc_category_t old_category(char32_t code) {
  if (code == 0x166D || code == 0x111C9) return UTF8PROC_CATEGORY_PO;
  if (code == 0x1734 || code == 0x1171E) return UTF8PROC_CATEGORY_MN;
  return is_after_unicode_8(code) ? UTF8PROC_CATEGORY_CN : category(code);
}

}  // namespace

bool is_space(char32_t code) {
  constexpr char32_t kNextLine = 0x85;
  return (code >= '\t' && code <= '\r') || code == kNextLine ||
         is_between(category(code), UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_number(char32_t code) {
  return is_between(category(code), UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_punctuation(char32_t code) {
  if (code < 0x80) return is_between(category(code), UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_SO);
  return is_between(old_category(code), UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool is_unprintable(char32_t code) {
  return is_between(old_category(code), UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

bool is_mark(char32_t code) {
  // These two have since become letters.
  if (code == 0x1CF2 || code == 0x1CF3) return true;
  return !is_after_unicode_9(code) &&
         is_between(category(code), UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_nonspacing_mark(char32_t code) { return old_category(code) == UTF8PROC_CATEGORY_MN; }

bool is_ideograph(char32_t code) {
  // Extension E starts at 2B820, but not for Hugging Face.
  constexpr auto kBlocks = std::to_array<std::pair<char32_t, char32_t>>({{0x3400, 0x4DBF},
                                                                         {0x4E00, 0x9FFF},
                                                                         {0xF900, 0xFAFF},
                                                                         {0x20000, 0x2A6DF},
                                                                         {0x2A700, 0x2B81F},
                                                                         {0x2B920, 0x2CEAF},
                                                                         {0x2F800, 0x2FA1F}});
  return std::ranges::any_of(
      kBlocks, [&](const auto& block) { return code >= block.first && code <= block.second; });
}

std::string to_lower(char32_t code) {
  // The one letter that becomes two characters, which utf8proc's simple mapping cannot give.
  if (code == U'İ') return "i\u0307";
  return to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

std::size_t valid_length(std::string_view text) {
  std::size_t length = 0;
  while (const auto next = first_character(text.substr(length))) length += next->length;
  return length;
}

std::string_view last_character_bytes(std::string_view text) {
  if (text.empty()) return text;
  std::size_t begin = text.size() - 1;
  while (is_continuation_byte(text[begin])) --begin;
  return text.substr(begin);
}

std::size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation_byte);
}

std::size_t leading_space(std::string_view text) {
  std::size_t length = 0;
  while (const auto next = first_character(text.substr(length))) {
    if (!is_space(next->code)) break;
    length += next->length;
  }
  return length;
}

std::size_t trailing_space(std::string_view text) {
  std::string_view rest = text;
  while (const auto last = first_character(last_character_bytes(rest))) {
    if (!is_space(last->code)) break;
    rest.remove_suffix(last->length);
  }
  return text.size() - rest.size();
}

std::size_t grapheme_length(std::string_view text) {
  auto [previous, length] = *first_character(text);
  utf8proc_int32_t state = 0;
  while (const auto next = first_character(text.substr(length))) {
    if (utf8proc_grapheme_break_stateful(static_cast<utf8proc_int32_t>(previous),
                                         static_cast<utf8proc_int32_t>(next->code), &state))
      break;
    previous = next->code;
    length += next->length;
  }
  return length;
}

}  // namespace onnxkit::tokenizing
