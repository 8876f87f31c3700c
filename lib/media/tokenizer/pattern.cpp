#include "media/tokenizer/pattern.hpp"

#include "media/tokenizer/oniguruma.hpp"

namespace onnxkit::tokenizing {
namespace {

std::vector<Span> find_literal(std::string_view text, std::string_view literal) {
  std::vector<Span> matches;
  for (std::size_t at = text.find(literal); at != std::string_view::npos;
       at = text.find(literal, matches.back().end))
    matches.push_back({.begin = at, .end = at + literal.size()});
  return matches;
}

std::vector<Span> find_characters(std::string_view text, Pattern::CharacterClass is_member) {
  std::vector<Span> matches;
  for (std::size_t at = 0; at < text.size();) {
    const auto [code, length] = *first_character(text.substr(at));
    if (is_member(code)) matches.push_back({.begin = at, .end = at + length});
    at += length;
  }
  return matches;
}

}  // namespace

Pattern::Pattern(std::string literal) : form_(std::move(literal)) {
  // An empty string is found between characters, not between bytes.
  if (this->literal()->empty()) form_ = Regex("");
}

Pattern Pattern::read(Settings& settings) {
  std::optional<Pattern> pattern;
  settings.read_object("pattern", [&](Settings& form) {
    if (form.has("Regex")) {
      pattern.emplace(Regex(from_oniguruma(form.long_text("Regex"))));
    } else {
      pattern.emplace(form.text("String"));
    }
  });
  return *pattern;
}

std::vector<Span> Pattern::find_all(std::string_view text, Budget& budget) const {
  if (const auto* regex = std::get_if<Regex>(&form_)) return regex->find_all(text, budget);
  if (literal()) return find_literal(text, *literal());
  return find_characters(text, std::get<CharacterClass>(form_));
}

void Pattern::replace_all(Piece& piece, std::string_view replacement, Budget& budget) const {
  const std::vector<Span> matches = find_all(piece.text, budget);
  if (matches.empty()) return;
  budget.spend_on_new_text(matches.size() * replacement.size());
  Piece result;
  std::size_t done = 0;
  const auto copy_up_to = [&](std::size_t end) {
    if (done < piece.lead) result.lead = result.text.size() + std::min(end, piece.lead) - done;
    result.text.append(piece.text, done, end - done);
  };
  for (const Span match : matches) {
    copy_up_to(match.begin);
    result.text += replacement;
    // A replacement stems from the last character that it replaces.
    if (piece.lead > 0 && match.end <= piece.lead) result.lead = result.text.size();
    done = match.end;
  }
  copy_up_to(piece.text.size());
  piece = std::move(result);
}

}  // namespace onnxkit::tokenizing
