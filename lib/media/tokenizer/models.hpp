// The three ways to cut a word into tokens.
#pragma once

#include <array>
#include <functional>

#include "media/tokenizer/settings.hpp"
#include "media/tokenizer/tokenizer_file.hpp"

namespace onnxkit::tokenizing {

/// Appends the ids of a word. It refers to the vocabulary that it was read with.
using WordModel = std::function<void(std::string_view word, Budget&, Ids&)>;

WordModel read_model(Settings& file, const Vocabulary& vocabulary, const ModelLists& lists);

WordModel read_bpe(Settings& settings, const Vocabulary& vocabulary, const ModelLists& lists);
WordModel read_unigram(Settings& settings, const Vocabulary& vocabulary, const ModelLists& lists);
WordModel read_word_piece(Settings& settings, const Vocabulary& vocabulary,
                          const ModelLists& lists);

/// Spells what the vocabulary lacks with its tokens for bytes, if the model asks for that.
class ByteFallback {
 public:
  ByteFallback(Settings& settings, const Vocabulary& vocabulary);

  /// Appends nothing unless every byte has a token.
  bool append(std::string_view text, Ids& ids) const;

 private:
  std::array<std::optional<TokenId>, 256> ids_{};
};

/// Files may name a token for unknown text that they do not have, which matters only once it is
/// needed.
TokenId unknown_id(const Vocabulary& vocabulary, std::string_view token);

}  // namespace onnxkit::tokenizing
