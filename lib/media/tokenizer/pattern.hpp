#pragma once

#include <variant>

#include "media/tokenizer/regex.hpp"
#include "media/tokenizer/settings.hpp"

namespace onnxkit::tokenizing {

/// What to look for: a string, a character of some class, or a regular expression.
class Pattern {
 public:
  using CharacterClass = bool (*)(char32_t);

  explicit Pattern(std::string literal);
  explicit Pattern(CharacterClass members) : form_(members) {}
  explicit Pattern(Regex regex) : form_(std::move(regex)) {}
  /// The member "pattern".
  static Pattern read(Settings& settings);

  /// Null unless it is a string.
  const std::string* literal() const { return std::get_if<std::string>(&form_); }

  std::vector<Span> find_all(std::string_view text, Budget& budget) const;
  void replace_all(Piece& piece, std::string_view replacement, Budget& budget) const;

 private:
  std::variant<std::string, CharacterClass, Regex> form_;
};

/// The members of \w in Hugging Face's own expressions, for use in brackets.
constexpr std::string_view kWordCharacters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

}  // namespace onnxkit::tokenizing
