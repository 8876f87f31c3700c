#include "media/tokenizer/added_tokens.hpp"

#include "core/text.hpp"
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/pattern.hpp"

namespace onnxkit::tokenizing {
namespace {

bool touches_word(std::string_view text, Span span, Budget& budget) {
  static const Regex word_character(str("[{}]", kWordCharacters));
  std::string neighbours(last_character_bytes(text.substr(0, span.begin)));
  if (const auto next = first_character(text.substr(span.end))) neighbours += to_utf8(next->code);
  return !word_character.find_all(neighbours, budget).empty();
}

}  // namespace

AddedTokens::AddedTokens(Settings& file, const Vocabulary& vocabulary,
                         const Normaliser& normaliser) {
  if (!file.has("added_tokens")) return;
  TokenId next_id = vocabulary.size();
  Budget budget;
  file.read_list("added_tokens", [&](Settings& entry) {
    // Hugging Face numbers the new ones in order, whatever the file says.
    entry.ignore({"id"});
    const std::string& content = entry.long_text("content");
    const bool special = entry.flag("special");
    Token token{.text = content,
                .normalised = entry.flag("normalized"),
                .single_word = entry.flag("single_word"),
                .takes_space_before = entry.flag("lstrip"),
                .takes_space_after = entry.flag("rstrip")};
    if (content.empty()) return;
    if (token.normalised) {
      Piece piece = Piece::whole(content);
      budget.allow_for(content.size());
      normaliser.apply(piece, budget);
      token.text = std::move(piece.text);
      require(!token.text.empty(), "the normalizer leaves nothing of {}", quote(content));
    }
    if (!ids_.contains(content)) {
      const std::optional<TokenId> known = vocabulary.id_of(content);
      ids_[content] = known ? *known : next_id++;
    }
    tokens_[ids_[content]] = std::move(token);
    if (special) special_.insert(content);
  });
  raw_ = select(/*normalised=*/false);
  normalised_ = select(/*normalised=*/true);
}

Vocabulary AddedTokens::select(bool normalised) const {
  StringList texts;
  std::vector<TokenId> ids;
  for (const auto& [id, token] : tokens_) {
    if (token.normalised != normalised) continue;
    texts.push_back(token.text);
    ids.push_back(id);
  }
  return {std::move(texts), std::move(ids)};
}

std::optional<TokenId> AddedTokens::id_of(std::string_view token) const {
  const auto found = ids_.find(token);
  if (found == ids_.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string_view> AddedTokens::token_of(TokenId id) const {
  const auto found = tokens_.find(id);
  if (found == tokens_.end()) return std::nullopt;
  return found->second.text;
}

void AddedTokens::split(const Vocabulary& wanted, const Piece& piece, Budget& budget, Ids& ids,
                        FunctionRef<void(Piece)> between) const {
  const std::string_view text = piece.text;
  std::size_t done = 0;
  // The search goes on inside the space that a token takes, so its end is remembered.
  std::size_t space_end = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto found = wanted.longest_prefix("", text.substr(at), budget);
    if (!found) {
      ++at;
      continue;
    }
    Span span{.begin = at, .end = at + found->length};
    at = span.end;
    const Token& token = tokens_.at(found->id);
    if (token.single_word && touches_word(text, span, budget)) continue;
    if (token.takes_space_before) {
      span.begin = std::max(span.begin, done);
      span.begin -= trailing_space(text.substr(done, span.begin - done));
    }
    if (token.takes_space_after) {
      if (space_end <= span.end) space_end = span.end + leading_space(text.substr(span.end));
      span.end = space_end;
    }
    if (span.begin >= span.end) continue;
    if (done < span.begin) between(piece.slice({.begin = done, .end = span.begin}));
    ids.push_back(found->id);
    done = span.end;
  }
  if (done < text.size()) between(piece.slice({.begin = done, .end = text.size()}));
}

}  // namespace onnxkit::tokenizing
