#include "media/tokenizer/tokenizer.hpp"

#include "core/files.hpp"
#include "core/text.hpp"
#include "media/tokenizer/added_tokens.hpp"
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/decoders.hpp"
#include "media/tokenizer/models.hpp"
#include "media/tokenizer/post_processors.hpp"
#include "media/tokenizer/pre_tokenisers.hpp"

namespace onnxkit {

using namespace tokenizing;

/// In the order in which they apply to a text.
struct Tokenizer::Rules {
  Rules(Settings& top, TokenizerFile& file)
      : vocabulary(std::move(file.lists.tokens), std::move(file.lists.ids)),
        normaliser(top),
        added(top, vocabulary, normaliser),
        pre_tokeniser(top),
        model(read_model(top, vocabulary, file.lists)),
        frame(read_post_processor(top)),
        decoder(top) {}

  Vocabulary vocabulary;
  Normaliser normaliser;
  AddedTokens added;
  PreTokeniser pre_tokeniser;
  WordModel model;
  Frame frame;
  Decoder decoder;
};

Tokenizer Tokenizer::load(const Path& path) {
  return with_context([&] { return file_label(path); },
                      [&] { return parse(read_file(path).view); });
}

Tokenizer Tokenizer::parse(std::string_view json) {
  TokenizerFile file = read_tokenizer_file(json);
  Settings top(*file.settings);
  if (!top.has("model"))
    throw Error("it has no 'model', so it is no tokenizer", "pass the model's tokenizer.json");
  const std::string version = top.text("version", "1.0");
  require(version == "1.0", "the version {} is not supported", quote(version));
  // These are left over from the last batch before saving, and transformers too resets them.
  top.ignore({"padding", "truncation"});
  Tokenizer tokenizer(std::make_shared<const Rules>(top, file));
  top.refuse_unread();
  return tokenizer;
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  if (const std::size_t valid = valid_length(text); valid < text.size()) {
    throw Error(str("the text is not valid UTF-8 at byte {}", valid),
                "convert it to UTF-8, for example with iconv");
  }
  const Rules& rules = *rules_;
  Budget budget(text.size());
  Ids ids = rules.frame.before;
  rules.added.split_raw(Piece::whole(text), budget, ids, [&](Piece raw) {
    rules.normaliser.apply(raw, budget);
    rules.added.split_normalised(raw, budget, ids, [&](Piece normalised) {
      for (const Piece& word : rules.pre_tokeniser.split(std::move(normalised), budget))
        rules.model(word.text, budget, ids);
    });
  });
  ids.insert(ids.end(), rules.frame.after.begin(), rules.frame.after.end());
  return ids;
}

std::string Tokenizer::decode(std::span<const int64_t> ids) const {
  TextStream stream(*this);
  std::string text;
  for (const int64_t id : ids) text += stream.push(id);
  return text + stream.finish();
}

std::optional<int64_t> Tokenizer::id_of(std::string_view token) const {
  const std::optional<TokenId> added = rules_->added.id_of(token);
  return added ? added : rules_->vocabulary.id_of(token);
}

struct TextStream::State {
  std::shared_ptr<const Tokenizer::Rules> rules;
  Decoding decoding{rules->decoder};
};

TextStream::TextStream(const Tokenizer& tokenizer)
    : state_(std::make_unique<State>(tokenizer.rules_)) {}
TextStream::TextStream(TextStream&& other) noexcept = default;
TextStream& TextStream::operator=(TextStream&& other) noexcept = default;
TextStream::~TextStream() = default;

std::string TextStream::push(int64_t id) {
  if (!std::in_range<TokenId>(id)) return {};
  const Tokenizer::Rules& rules = *state_->rules;
  std::optional<std::string_view> token = rules.added.token_of(id);
  if (!token) token = rules.vocabulary.token_of(id);
  if (!token || rules.added.is_special(*token)) return {};
  return state_->decoding.push(*token);
}

std::string TextStream::finish() {
  return std::exchange(state_->decoding, Decoding(state_->rules->decoder)).finish();
}

}  // namespace onnxkit
