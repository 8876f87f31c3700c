#pragma once

#include "media/tokenizer/normalisers.hpp"

namespace onnxkit::tokenizing {

/// Tokens that are picked out of a text before it is cut into words.
class AddedTokens {
 public:
  AddedTokens(Settings& file, const Vocabulary& vocabulary, const Normaliser& normaliser);

  std::optional<TokenId> id_of(std::string_view token) const;
  std::optional<std::string_view> token_of(TokenId id) const;
  bool is_special(std::string_view token) const { return special_.contains(token); }

  /// These append the tokens that they find to `ids`, and give what lies between to `between`.
  void split_raw(const Piece& piece, Budget& budget, Ids& ids,
                 FunctionRef<void(Piece)> between) const {
    split(raw_, piece, budget, ids, between);
  }
  void split_normalised(const Piece& piece, Budget& budget, Ids& ids,
                        FunctionRef<void(Piece)> between) const {
    split(normalised_, piece, budget, ids, between);
  }

 private:
  struct Token {
    /// As it is looked for, and decoded.
    std::string text;
    bool normalised;
    bool single_word;
    bool takes_space_before;
    bool takes_space_after;
  };

  Vocabulary select(bool normalised) const;
  void split(const Vocabulary& wanted, const Piece& piece, Budget& budget, Ids& ids,
             FunctionRef<void(Piece)> between) const;

  std::map<std::string, TokenId, std::less<>> ids_;
  std::map<TokenId, Token> tokens_;
  std::set<std::string, std::less<>> special_;
  Vocabulary raw_;
  Vocabulary normalised_;
};

}  // namespace onnxkit::tokenizing
