// WordPiece takes the longest token that fits, again and again.
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/models.hpp"

namespace onnxkit::tokenizing {
namespace {

struct WordPiece {
  const Vocabulary* vocabulary;
  std::string unknown;
  /// Starts each token but a word's first.
  std::string marker;
  std::size_t most_characters;

  bool append_tokens(std::string_view word, Budget& budget, Ids& ids) const {
    for (std::string_view needed; !word.empty(); needed = marker) {
      const auto token = vocabulary->longest_prefix(needed, word, budget);
      if (!token) return false;
      ids.push_back(token->id);
      word.remove_prefix(token->length);
    }
    return true;
  }

  void operator()(std::string_view word, Budget& budget, Ids& ids) const {
    const std::size_t start = ids.size();
    if (count_characters(word) <= most_characters && append_tokens(word, budget, ids)) return;
    ids.resize(start);
    ids.push_back(unknown_id(*vocabulary, unknown));
  }
};

}  // namespace

WordModel read_word_piece(Settings& settings, const Vocabulary& vocabulary,
                          const ModelLists& /*lists*/) {
  return WordPiece{.vocabulary = &vocabulary,
                   .unknown = settings.text("unk_token"),
                   .marker = settings.text("continuing_subword_prefix"),
                   .most_characters = settings.whole("max_input_chars_per_word")};
}

}  // namespace onnxkit::tokenizing
