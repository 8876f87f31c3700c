// Unigram takes the tokens whose scores have the highest sum.
#include <algorithm>

#include "core/unicode.hpp"
#include "media/tokenizer/models.hpp"

namespace onnxkit::tokenizing {
namespace {

/// How far an unknown character scores below the worst token.
constexpr double kUnknownPenalty = 10;

class Unigram {
 public:
  Unigram(Settings& settings, const Vocabulary& vocabulary, const std::vector<double>& scores)
      : vocabulary_(&vocabulary),
        scores_(scores),
        unknown_score_(std::ranges::min(scores) - kUnknownPenalty),
        fallback_(settings, vocabulary) {
    if (settings.has("unk_id")) unknown_ = settings.whole("unk_id");
    require(unknown_.value_or(0) < scores.size(), "'unk_id' is beyond the vocabulary");
  }

  void operator()(std::string_view word, Budget& budget, Ids& ids) const {
    for (const Token token : best_tokens(word, budget)) {
      const std::string_view text = word.substr(0, token.length);
      word.remove_prefix(token.length);
      // A run of unknown characters may happen to be a token.
      const std::optional<TokenId> id = token.id == unknown_ ? vocabulary_->id_of(text) : token.id;
      if (id || !fallback_.append(text, ids)) ids.push_back(id.value_or(token.id));
    }
  }

 private:
  using Token = Vocabulary::Prefix;

  /// The best way to reach a place in the word.
  struct Path {
    double score = 0;
    Token last{};
  };

  std::vector<Path> best_paths(std::string_view word, Budget& budget) const {
    std::vector<Path> paths(word.size() + 1);
    for (std::size_t at = 0; at < word.size();) {
      const auto improves = [&](std::size_t length, double score) {
        const Path& best = paths[at + length];
        return best.last.length == 0 || paths[at].score + score > best.score;
      };
      const auto extend = [&](Token token, double score) {
        paths[at + token.length] = {.score = paths[at].score + score, .last = token};
      };
      const std::size_t character = first_character(word.substr(at))->length;
      bool known = false;
      vocabulary_->for_each_prefix("", word.substr(at), budget, [&](Token token) {
        if (improves(token.length, scores_[token.id])) extend(token, scores_[token.id]);
        known |= token.length == character;
      });
      if (!known && improves(character, unknown_score_)) {
        require(unknown_.has_value(),
                "the text has an unknown character, and the model no 'unk_id'");
        extend({.id = *unknown_, .length = character}, unknown_score_);
      }
      at += character;
    }
    return paths;
  }

  /// With each run of unknown characters as one.
  std::vector<Token> best_tokens(std::string_view word, Budget& budget) const {
    const std::vector<Path> paths = best_paths(word, budget);
    std::vector<Token> tokens;
    for (std::size_t end = word.size(); end > 0; end -= paths[end].last.length) {
      const Token token = paths[end].last;
      if (token.id == unknown_ && !tokens.empty() && tokens.back().id == unknown_) {
        tokens.back().length += token.length;
      } else {
        tokens.push_back(token);
      }
    }
    std::ranges::reverse(tokens);
    return tokens;
  }

  const Vocabulary* vocabulary_;
  std::vector<double> scores_;
  std::optional<TokenId> unknown_;
  double unknown_score_;
  ByteFallback fallback_;
};

}  // namespace

WordModel read_unigram(Settings& settings, const Vocabulary& vocabulary, const ModelLists& lists) {
  return Unigram(settings, vocabulary, lists.scores);
}

}  // namespace onnxkit::tokenizing
