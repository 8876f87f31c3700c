#include "core/unicode.hpp"

#include <algorithm>
#include <bit>

namespace onnxkit {

std::string to_utf8(char32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int more = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  std::string bytes{static_cast<char>(0xFF80 >> more | (code >> 6 * more & 0x3F >> more))};
  for (int i = more - 1; i >= 0; --i) bytes += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
  return bytes;
}

std::u32string from_utf8(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const size_t ones = std::countl_one(lead);
    const std::string_view rest = text.substr(1, ones > 0 ? ones - 1 : 0);
    const bool valid =
        ones == 0 || (ones > 1 && ones < 5 && rest.size() == ones - 1 &&
                      std::ranges::all_of(rest, [](char c) { return (c & 0xC0) == 0x80; }));
    char32_t code = lead & (0x7FU >> ones);
    for (const char next : rest) code = code << 6 | (next & 0x3F);
    codes += valid ? code : U'\uFFFD';
    text.remove_prefix(valid ? rest.size() + 1 : 1);
  }
  return codes;
}

}  // namespace onnxkit
