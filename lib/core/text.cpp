#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/error.hpp"
#include "core/unicode.hpp"

namespace onnxkit {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string printable(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    if (const auto next = first_character(name); next && !is_control(next->code)) {
      text += name.substr(0, next->length);
      name.remove_prefix(next->length);
      continue;
    }
    text += name[0] == '\n' ? "\\n" : str("\\x{:02x}", static_cast<unsigned char>(name[0]));
    name.remove_prefix(1);
  }
  return text;
}

std::string quote(std::string_view name) { return "'" + printable(name) + "'"; }

std::string with_commas(std::int64_t number) {
  std::string text = std::to_string(number);
  const int sign = number < 0 ? 1 : 0;
  for (auto at = std::ssize(text) - 3; at > sign; at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string plural(std::int64_t count, std::string_view noun) {
  return str("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string in_bytes(std::int64_t bytes) {
  if (bytes < 1024) return plural(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return str("{:.1f} {}", amount, kUnits[unit]);
}

bool is_identifier(std::string_view name) {
  const auto allowed = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) || c == '_'); };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, allowed);
}

std::string lower_case(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return text;
}

std::string abbreviated(double number) {
  constexpr std::array kPrefixes = {"", " k", " M", " G", " T", " P", " E"};
  std::size_t prefix = 0;
  for (; number >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) number /= 1000;
  return str("{:.3g}{}", number, kPrefixes[prefix]);
}

}  // namespace onnxkit
