// Byte-pair encoding starts from characters, and merges neighbours in the order of a list.
#include <algorithm>
#include <queue>
#include <utility>

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "media/tokenizer/models.hpp"

namespace onnxkit::tokenizing {
namespace {

class Merges {
 public:
  Merges(const StringList& halves, const Vocabulary& vocabulary, std::size_t marker_size) {
    merges_.reserve(halves.size() / 2);
    std::string joined;
    for (std::uint32_t rank = 0; rank < halves.size() / 2; ++rank) {
      const auto id_of = [&](std::string_view token) {
        const std::optional<TokenId> id = vocabulary.id_of(token);
        if (!id) fail("entry {} of 'merges' needs {}, which 'vocab' lacks", rank, quote(token));
        return *id;
      };
      const std::string_view left = halves[2UL * rank];
      const std::string_view right = halves[2UL * rank + 1];
      joined.assign(left).append(right.substr(std::min(marker_size, right.size())));
      merges_.push_back({.pair = {id_of(left), id_of(right)}, .rank = rank, .id = id_of(joined)});
    }
    // Of a pair that is listed twice, the later entry counts.
    std::ranges::sort(merges_, [](const Merge& a, const Merge& b) {
      return std::tie(a.pair, b.rank) < std::tie(b.pair, a.rank);
    });
  }

  /// A word may be a whole text, so the symbols are a linked list and the candidates a heap.
  void apply(const Ids& characters, Ids& ids) const {
    const std::size_t end = characters.size();
    std::vector<Symbol> symbols;
    symbols.reserve(end);
    for (std::size_t i = 0; i < end; ++i)
      symbols.push_back(
          {.id = static_cast<TokenId>(characters[i]), .previous = i - 1, .next = i + 1});

    const auto merge_at = [&](std::size_t place) -> const Merge* {
      if (place >= end || symbols[place].next >= end) return nullptr;
      return find({symbols[place].id, symbols[symbols[place].next].id});
    };
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto consider = [&](std::size_t place) {
      if (const Merge* merge = merge_at(place))
        candidates.push({.rank = merge->rank, .place = place, .id = merge->id});
    };

    for (std::size_t place = 0; place < end; ++place) consider(place);
    while (!candidates.empty()) {
      const Candidate best = candidates.top();
      candidates.pop();
      // An earlier merge may have taken one of its halves.
      const Merge* merge = merge_at(best.place);
      if (!merge || merge->id != best.id) continue;
      Symbol& left = symbols[best.place];
      left.id = best.id;
      left.next = std::exchange(symbols[left.next].next, end);
      if (left.next < end) symbols[left.next].previous = best.place;
      consider(left.previous);
      consider(best.place);
    }
    for (std::size_t place = 0; place < end; place = symbols[place].next)
      ids.push_back(symbols[place].id);
  }

 private:
  struct Merge {
    std::pair<TokenId, TokenId> pair;
    std::uint32_t rank;
    TokenId id;
  };

  /// A link that is out of range leads nowhere.
  struct Symbol {
    TokenId id;
    std::size_t previous;
    std::size_t next;
  };

  struct Candidate {
    std::uint32_t rank;
    std::size_t place;
    TokenId id;

    auto operator<=>(const Candidate&) const = default;
  };

  const Merge* find(std::pair<TokenId, TokenId> pair) const {
    const auto found = std::ranges::lower_bound(merges_, pair, {}, &Merge::pair);
    return found != merges_.end() && found->pair == pair ? &*found : nullptr;
  }

  std::vector<Merge> merges_;
};

class Bpe {
 public:
  Bpe(Settings& settings, const Vocabulary& vocabulary, const StringList& merges)
      : vocabulary_(&vocabulary),
        prefix_(settings.text("continuing_subword_prefix", "")),
        suffix_(settings.text("end_of_word_suffix", "")),
        fuses_unknown_(settings.flag("fuse_unk", false)),
        prefers_whole_words_(settings.flag("ignore_merges", false)),
        fallback_(settings, vocabulary),
        merges_(merges, vocabulary, prefix_.size()) {
    if (settings.has("unk_token")) unknown_ = settings.text("unk_token");
  }

  void operator()(std::string_view word, Budget& budget, Ids& ids) const {
    const auto whole = prefers_whole_words_ ? vocabulary_->id_of(word) : std::nullopt;
    if (whole) return ids.push_back(*whole);
    budget.spend_on_new_text(word.size() * prefix_.size() + suffix_.size());
    merges_.apply(characters_of(word), ids);
  }

 private:
  Ids characters_of(std::string_view word) const {
    Ids ids;
    // As in Hugging Face, an unknown token waits for a known one, even past fallback bytes.
    bool unknown_waits = false;
    const auto flush_unknown = [&] {
      if (std::exchange(unknown_waits, false)) ids.push_back(unknown_id(*vocabulary_, *unknown_));
    };
    std::string token;
    for (std::size_t at = 0; at < word.size();) {
      const std::size_t length = first_character(word.substr(at))->length;
      token.assign(at > 0 ? std::string_view(prefix_) : "").append(word.substr(at, length));
      at += length;
      if (at == word.size()) token += suffix_;
      if (const std::optional<TokenId> id = vocabulary_->id_of(token)) {
        flush_unknown();
        ids.push_back(*id);
      } else if (!fallback_.append(token, ids) && unknown_) {
        if (!fuses_unknown_) flush_unknown();
        unknown_waits = true;
      }
    }
    flush_unknown();
    return ids;
  }

  const Vocabulary* vocabulary_;
  std::string prefix_;
  std::string suffix_;
  /// Without one, unknown characters are dropped.
  std::optional<std::string> unknown_;
  bool fuses_unknown_;
  bool prefers_whole_words_;
  ByteFallback fallback_;
  Merges merges_;
};

}  // namespace

WordModel read_bpe(Settings& settings, const Vocabulary& vocabulary, const ModelLists& lists) {
  if (settings.has("dropout") && settings.real("dropout") != 0)
    throw Error("the option 'dropout' is not supported", "it serves training; set it to null");
  // The entries went to `lists`, so this only checks that there was a list.
  settings.read_list("merges", [](Settings&) {});
  return Bpe(settings, vocabulary, lists.merges);
}

}  // namespace onnxkit::tokenizing
