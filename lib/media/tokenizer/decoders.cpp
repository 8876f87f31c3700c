#include "media/tokenizer/decoders.hpp"

#include <array>
#include <utility>

#include "media/tokenizer/byte_spellings.hpp"
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/metaspace.hpp"
#include "media/tokenizer/pattern.hpp"

namespace onnxkit::tokenizing {
namespace {

constexpr std::string_view kReplacementCharacter = "\uFFFD";

void replace(std::string& text, const Pattern& pattern, std::string_view content, Budget& budget) {
  Piece piece{.text = std::move(text)};
  pattern.replace_all(piece, content, budget);
  text = std::move(piece.text);
}

/// Undoes the spaces that splitting English put before punctuation and inside contractions.
void clean_up(std::string& token, Budget& budget) {
  constexpr auto kChanges =
      std::to_array<std::pair<const char*, const char*>>({{" .", "."},
                                                          {" ?", "?"},
                                                          {" !", "!"},
                                                          {" ,", ","},
                                                          {" ' ", "'"},
                                                          {" n't", "n't"},
                                                          {" 'm", "'m"},
                                                          {" do not", " don't"},
                                                          {" 's", "'s"},
                                                          {" 've", "'ve"},
                                                          {" 're", "'re"}});
  for (const auto& [from, to] : kChanges) replace(token, Pattern(from), to, budget);
}

/// A stage that must see all of a token before it can pass any on.
class TokenStage : public Stage {
 public:
  void write(std::string_view part, const Pipe& /*next*/) final { token_ += part; }
  void end_token(const Pipe& next) final {
    take(token_, next);
    token_.clear();
    is_first_ = false;
  }

 protected:
  virtual void take(std::string& token, const Pipe& next) = 0;
  bool is_first() const { return is_first_; }

 private:
  std::string token_;
  bool is_first_ = true;
};

/// For a file without a decoder.
class JoinWithSpaces : public TokenStage {
 protected:
  void take(std::string& token, const Pipe& next) override {
    if (!is_first()) next.write(" ");
    next.write_token(token);
  }
};

class JoinWordPieces : public TokenStage {
 public:
  explicit JoinWordPieces(Settings& settings)
      : prefix_(settings.text("prefix")), cleans_(settings.flag("cleanup")) {}

 protected:
  void take(std::string& token, const Pipe& next) override {
    if (!is_first())
      token = token.starts_with(prefix_) ? token.substr(prefix_.size()) : " " + token;
    if (cleans_) clean_up(token, *next.budget);
    next.write_token(token);
  }

 private:
  std::string prefix_;
  bool cleans_;
};

/// A suffix becomes a space, except in the last token, so each token waits for the next.
class EndWords : public TokenStage {
 public:
  explicit EndWords(Settings& settings) : suffix_(settings.text("suffix")) {}

  void finish(const Pipe& next) override { release("", next); }

 protected:
  void take(std::string& token, const Pipe& next) override {
    release(" ", next);
    waiting_ = token;
  }

 private:
  void release(std::string_view gap, const Pipe& next) {
    if (is_first()) return;
    replace(waiting_, suffix_, gap, *next.budget);
    next.write_token(waiting_);
  }

  Pattern suffix_;
  std::string waiting_;
};

/// Connectionist temporal classification: repeats count once, and padding parts true repeats.
class CollapseRepeats : public TokenStage {
 public:
  explicit CollapseRepeats(Settings& settings)
      : padding_(settings.text("pad_token")),
        delimiter_(settings.text("word_delimiter_token")),
        cleans_(settings.flag("cleanup")) {}

 protected:
  void take(std::string& token, const Pipe& next) override {
    if (token == previous_) return;
    previous_ = token;
    replace(token, padding_, "", *next.budget);
    if (cleans_) {
      clean_up(token, *next.budget);
      replace(token, delimiter_, " ", *next.budget);
    }
    if (!token.empty()) next.write_token(token);
  }

 private:
  Pattern padding_;
  Pattern delimiter_;
  bool cleans_;
  std::string previous_;
};

/// How many of the first bytes could start a character, given that they are not a whole one.
std::size_t unfinished_length(std::string_view bytes) {
  // Whatever range a lead byte allows for the next, one of its ends is an end of the full range.
  const auto can_go_on = [&](std::size_t length) {
    const std::string start(bytes.substr(0, length));
    return first_character(start + "\x80\x80\x80") || first_character(start + "\xBF\xBF\xBF");
  };
  std::size_t length = 0;
  while (length < bytes.size() && can_go_on(length + 1)) ++length;
  return length;
}

/// Makes one text of all tokens' bytes, with one U+FFFD for each character that breaks off.
class ReadByteLevel : public TokenStage {
 public:
  explicit ReadByteLevel(Settings& settings) {
    settings.ignore({"add_prefix_space", "trim_offsets", "use_regex"});
  }

  void finish(const Pipe& next) override {
    next.write_token(bytes_.empty() ? "" : kReplacementCharacter);
  }

 protected:
  void take(std::string& token, const Pipe& next) override {
    append_spelled_bytes(token, bytes_);
    std::string_view rest = bytes_;
    while (true) {
      const std::size_t valid = valid_length(rest);
      next.write(rest.substr(0, valid));
      rest.remove_prefix(valid);
      const std::size_t unfinished = unfinished_length(rest);
      if (unfinished == rest.size()) break;
      next.write(kReplacementCharacter);
      rest.remove_prefix(std::max<std::size_t>(unfinished, 1));
    }
    bytes_.erase(0, bytes_.size() - rest.size());
  }

 private:
  std::string bytes_;
};

/// One bad byte turns all of a run of byte tokens into U+FFFD, so a run waits for its end.
class ReadFallbackBytes : public TokenStage {
 public:
  explicit ReadFallbackBytes(Settings& /*settings*/) {}

  void finish(const Pipe& next) override { end_run(next); }

 protected:
  void take(std::string& token, const Pipe& next) override {
    if (const std::optional<char> byte = fallback_byte(token)) return run_.push_back(*byte);
    end_run(next);
    next.write_token(token);
  }

 private:
  void end_run(const Pipe& next) {
    if (valid_length(run_) < run_.size()) {
      for (std::size_t i = 0; i < run_.size(); ++i) next.write_token(kReplacementCharacter);
    } else if (!run_.empty()) {
      next.write_token(run_);
    }
    run_.clear();
  }

  std::string run_;
};

class Fuse : public Stage {
 public:
  explicit Fuse(Settings& /*settings*/) {}

  void write(std::string_view part, const Pipe& next) override { next.write(part); }
  void end_token(const Pipe& /*next*/) override {}
  void finish(const Pipe& next) override { next.end_token(); }
};

/// Passes on `text` with `content` for each `literal`, but for what follows the last, which it
/// returns.
std::string_view write_replaced(std::string_view text, std::string_view literal,
                                std::string_view content, const Pipe& next) {
  for (std::size_t at = text.find(literal); at != std::string_view::npos; at = text.find(literal)) {
    next.write(text.substr(0, at));
    next.write(content);
    text.remove_prefix(at + literal.size());
  }
  return text;
}

class RestoreSpaces : public Stage {
 public:
  explicit RestoreSpaces(Settings& settings)
      : options_(settings), drops_marks_(options_.prepend != Metaspace::Prepend::Never) {}

  void write(std::string_view part, const Pipe& next) override {
    next.write(write_replaced(part, options_.mark, drops_marks_ ? "" : " ", next));
  }
  void end_token(const Pipe& next) override {
    drops_marks_ = false;
    next.end_token();
  }

 private:
  Metaspace options_;
  /// The first token loses all its marks, not only the one that was put before the text.
  bool drops_marks_;
};

/// Holds back what may yet become a match, which for a regular expression is the whole token.
class Replace : public Stage {
 public:
  explicit Replace(Settings& settings)
      : pattern_(Pattern::read(settings)), content_(settings.text("content")) {}

  void write(std::string_view part, const Pipe& next) override {
    held_ += part;
    const std::string* literal = pattern_.literal();
    if (!literal) return;
    const std::string_view rest = write_replaced(held_, *literal, content_, next);
    std::size_t open = std::min(rest.size(), literal->size() - 1);
    while (!literal->starts_with(rest.substr(rest.size() - open))) --open;
    next.write(rest.substr(0, rest.size() - open));
    held_.erase(0, held_.size() - open);
  }
  void end_token(const Pipe& next) override {
    replace(held_, pattern_, content_, *next.budget);
    next.write_token(held_);
    held_.clear();
  }

 private:
  Pattern pattern_;
  std::string content_;
  std::string held_;
};

/// Drops up to so many of one character from the start and the end of each token.
class Strip : public Stage {
 public:
  explicit Strip(Settings& settings)
      : character_(settings.character("content")),
        at_start_(settings.whole("start")),
        at_end_(settings.whole("stop")),
        left_to_drop_(at_start_) {}

  void write(std::string_view part, const Pipe& next) override {
    for (; left_to_drop_ > 0 && part.starts_with(character_); --left_to_drop_)
      part.remove_prefix(character_.size());
    if (part.empty()) return;
    left_to_drop_ = 0;
    std::size_t trailing = 0;
    for (; part.ends_with(character_); ++trailing) part.remove_suffix(character_.size());
    if (!part.empty()) hold_at_most(0, next);
    next.write(part);
    held_ += trailing;
    hold_at_most(at_end_, next);
  }
  void end_token(const Pipe& next) override {
    left_to_drop_ = at_start_;
    held_ = 0;
    next.end_token();
  }

 private:
  void hold_at_most(std::size_t count, const Pipe& next) {
    for (; held_ > count; --held_) next.write(character_);
  }

  std::string character_;
  std::size_t at_start_;
  std::size_t at_end_;
  std::size_t left_to_drop_;
  std::size_t held_ = 0;
};

template <class Kind>
Decoder::StageMaker read(Settings& settings) {
  return [fresh = Kind(settings)] { return std::make_unique<Kind>(fresh); };
}

}  // namespace

void Pipe::write(std::string_view part) const {
  if (part.empty()) return;
  if (stages.empty()) {
    budget->spend_on_new_text(part.size());
    *text += part;
  } else {
    budget->spend(part.size());
    stages.front()->write(part, rest());
  }
}

void Pipe::end_token() const {
  if (!stages.empty()) stages.front()->end_token(rest());
}

void Pipe::finish() const {
  for (Pipe pipe = *this; !pipe.stages.empty(); pipe = pipe.rest())
    pipe.stages.front()->finish(pipe.rest());
}

Decoder::Decoder(Settings& file) {
  const std::map<std::string_view, StageMaker (*)(Settings&)> readers = {
      {"BPEDecoder", read<EndWords>},
      {"ByteFallback", read<ReadFallbackBytes>},
      {"ByteLevel", read<ReadByteLevel>},
      {"CTC", read<CollapseRepeats>},
      {"Fuse", read<Fuse>},
      {"Metaspace", read<RestoreSpaces>},
      {"Replace", read<Replace>},
      {"Strip", read<Strip>},
      {"WordPiece", read<JoinWordPieces>},
  };
  if (!file.has("decoder")) stages.emplace_back([] { return std::make_unique<JoinWithSpaces>(); });
  file.read_steps("decoder", "decoders",
                  [&](Settings& step) { stages.push_back(step.choose("type", readers)(step)); });
}

Decoding::Decoding(const Decoder& decoder) {
  for (const Decoder::StageMaker& make : decoder.stages) stages_.push_back(make());
}

std::string Decoding::push(std::string_view token) {
  budget_.allow_for(token.size() + 1);
  std::string text;
  Pipe{.stages = stages_, .text = &text, .budget = &budget_}.write_token(token);
  return text;
}

std::string Decoding::finish() {
  std::string text;
  Pipe{.stages = stages_, .text = &text, .budget = &budget_}.finish();
  return text;
}

}  // namespace onnxkit::tokenizing
