#include "core/unicode.hpp"

#include <utf8proc.h>

#include <array>

#include "onnxkit/diagnostics.hpp"

namespace onnxkit {
namespace {

constexpr char32_t kReplacement = U'\uFFFD';
constexpr char32_t kLastCode = 0x10FFFF;

}  // namespace

std::optional<Character> first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (length <= 0) return std::nullopt;
  return Character{.code = static_cast<char32_t>(code), .length = static_cast<std::size_t>(length)};
}

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t length = utf8proc_encode_char(
      static_cast<utf8proc_int32_t>(code <= kLastCode ? code : kReplacement), bytes.data());
  return {bytes.begin(), bytes.begin() + length};
}

std::u32string from_utf8(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const Character next =
        first_character(text).value_or(Character{.code = kReplacement, .length = 1});
    codes += next.code;
    text.remove_prefix(next.length);
  }
  return codes;
}

bool is_utf8(std::string_view text) {
  while (const auto next = first_character(text)) text.remove_prefix(next->length);
  return text.empty();
}

std::string fold_case(std::string_view text) {
  std::string folded;
  for (const char32_t code : from_utf8(text))
    folded += to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
  return folded;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

void refuse_utf16(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error("it is text in UTF-16", "save it as UTF-8");
}

bool is_control(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code)) == UTF8PROC_CATEGORY_CC;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for (const char32_t code : from_utf8(text))
    width += utf8proc_charwidth(static_cast<utf8proc_int32_t>(code));
  return width;
}

}  // namespace onnxkit
