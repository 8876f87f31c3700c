#include "media/tokenizer/models.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "media/tokenizer/byte_spellings.hpp"

namespace onnxkit::tokenizing {
namespace {

using ModelReader = WordModel (*)(Settings&, const Vocabulary&, const ModelLists&);

ModelReader reader_for(Settings& model, const ModelLists& lists) {
  if (model.has("type")) {
    return model.choose<ModelReader>(
        "type", {{"BPE", read_bpe}, {"Unigram", read_unigram}, {"WordPiece", read_word_piece}});
  }
  // Early files, GPT-2's and BERT's among them, leave the type to be guessed.
  if (model.has("merges")) return read_bpe;
  if (!lists.scores.empty()) return read_unigram;
  require(model.has("max_input_chars_per_word"), "the type 'WordLevel' is not supported");
  return read_word_piece;
}

}  // namespace

WordModel read_model(Settings& file, const Vocabulary& vocabulary, const ModelLists& lists) {
  WordModel model;
  file.read_object("model", [&](Settings& settings) {
    require(vocabulary.size() > 0, "'vocab' has no tokens");
    const ModelReader read = reader_for(settings, lists);
    const bool scored = read == read_unigram;
    require(lists.scores.size() == (scored ? vocabulary.size() : 0), "'vocab' must {}",
            scored ? "list tokens with scores" : "map tokens to ids");
    settings.ignore({"vocab"});
    model = read(settings, vocabulary, lists);
  });
  return model;
}

ByteFallback::ByteFallback(Settings& settings, const Vocabulary& vocabulary) {
  if (!settings.flag("byte_fallback", false)) return;
  for (std::size_t byte = 0; byte < ids_.size(); ++byte)
    ids_[byte] = vocabulary.id_of(fallback_token(static_cast<char>(byte)));
}

bool ByteFallback::append(std::string_view text, Ids& ids) const {
  if (!std::ranges::all_of(text, [&](unsigned char byte) { return ids_[byte].has_value(); }))
    return false;
  for (const unsigned char byte : text) ids.push_back(*ids_[byte]);
  return true;
}

TokenId unknown_id(const Vocabulary& vocabulary, std::string_view token) {
  const std::optional<TokenId> id = vocabulary.id_of(token);
  if (!id) fail("the text needs the token {}, which the vocabulary lacks", quote(token));
  return *id;
}

}  // namespace onnxkit::tokenizing
