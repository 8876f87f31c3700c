#include "media/tokenizer/byte_spellings.hpp"

#include <array>
#include <charconv>

#include "core/error.hpp"

namespace onnxkit::tokenizing {
namespace {

constexpr int kBytes = 256;

/// Visible Latin-1 characters stand for themselves, and the others take the codes from 256 on.
constexpr auto kCodeOfByte = [] {
  constexpr char32_t kSoftHyphen = 0xAD;
  std::array<char32_t, kBytes> codes{};
  char32_t spare = kBytes;
  for (char32_t byte = 0; byte < kBytes; ++byte) {
    const bool visible = (byte >= '!' && byte <= '~') || (byte >= U'¡' && byte != kSoftHyphen);
    codes[byte] = visible ? byte : spare++;
  }
  return codes;
}();

constexpr auto kByteOfCode = [] {
  std::array<std::optional<char>, std::ranges::max(kCodeOfByte) + 1> bytes{};
  for (int byte = 0; byte < kBytes; ++byte) bytes[kCodeOfByte[byte]] = static_cast<char>(byte);
  return bytes;
}();

}  // namespace

void spell_bytes(Piece& piece) {
  piece.rewrite([](char32_t, std::string_view bytes, std::string& out) {
    for (const unsigned char byte : bytes) out += to_utf8(kCodeOfByte[byte]);
  });
}

void append_spelled_bytes(std::string_view token, std::string& bytes) {
  const std::size_t start = bytes.size();
  for (std::string_view rest = token; !rest.empty();) {
    const auto [code, length] = *first_character(rest);
    if (code >= kByteOfCode.size() || !kByteOfCode[code]) {
      bytes.erase(start).append(token);
      return;
    }
    bytes += *kByteOfCode[code];
    rest.remove_prefix(length);
  }
}

std::string fallback_token(char byte) {
  return str("<0x{:02X}>", static_cast<unsigned char>(byte));
}

std::optional<char> fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace onnxkit::tokenizing
