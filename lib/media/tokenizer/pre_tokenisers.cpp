#include "media/tokenizer/pre_tokenisers.hpp"

#include "media/tokenizer/byte_spellings.hpp"
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/metaspace.hpp"
#include "media/tokenizer/pattern.hpp"

namespace onnxkit::tokenizing {
namespace {

using Step = PreTokeniser::Step;
using Words = std::vector<Piece>;

/// What becomes of the delimiters in "a--b".
enum class Delimiters : std::uint8_t {
  Removed,             // a b
  Isolated,            // a - - b
  Contiguous,          // a -- b
  MergedWithPrevious,  // a- - b
  MergedWithNext,      // a - -b
};

struct Splitter {
  Pattern pattern;
  Delimiters delimiters;
  /// Whether the delimiters are what lies between the matches.
  bool inverted = false;

  /// Whether two neighbours stay together, given which of them are delimiters.
  bool joins(bool left, bool right) const {
    switch (delimiters) {
      case Delimiters::Contiguous:
        return left == right;
      case Delimiters::MergedWithPrevious:
        return !left && right;
      case Delimiters::MergedWithNext:
        return left && !right;
      default:
        return false;
    }
  }

  void operator()(const Piece& piece, Budget& budget, Words& words) const {
    Span word;
    std::optional<bool> ends_in_delimiter;
    const auto end_word = [&] {
      const bool removed = delimiters == Delimiters::Removed && ends_in_delimiter == true;
      if (word.begin < word.end && !removed) words.push_back(piece.slice(word));
      word.begin = word.end;
    };
    const auto advance = [&](std::size_t end, bool is_delimiter) {
      if (ends_in_delimiter && !joins(*ends_in_delimiter, is_delimiter)) end_word();
      word.end = end;
      ends_in_delimiter = is_delimiter;
    };
    for (const Span match : pattern.find_all(piece.text, budget)) {
      if (word.end < match.begin) advance(match.begin, inverted);
      advance(match.end, !inverted);
    }
    if (word.end < piece.text.size()) advance(piece.text.size(), inverted);
    end_word();
  }
};

Delimiters read_behavior(Settings& settings) {
  return settings.choose<Delimiters>("behavior",
                                     {{"Removed", Delimiters::Removed},
                                      {"Isolated", Delimiters::Isolated},
                                      {"Contiguous", Delimiters::Contiguous},
                                      {"MergedWithPrevious", Delimiters::MergedWithPrevious},
                                      {"MergedWithNext", Delimiters::MergedWithNext}});
}

Step read_split(Settings& settings) {
  return Splitter{Pattern::read(settings), read_behavior(settings), settings.flag("invert")};
}

Step read_punctuation(Settings& settings) {
  return Splitter{Pattern(is_punctuation),
                  settings.has("behavior") ? read_behavior(settings) : Delimiters::Isolated};
}

Step read_digits(Settings& settings) {
  return Splitter{Pattern(is_number), settings.flag("individual_digits") ? Delimiters::Isolated
                                                                         : Delimiters::Contiguous};
}

Step read_delimiter(Settings& settings) {
  return Splitter{Pattern(settings.character("delimiter")), Delimiters::Removed};
}

Step read_whitespace_split(Settings& /*settings*/) {
  return Splitter{Pattern(is_space), Delimiters::Removed};
}

Step read_whitespace(Settings& /*settings*/) {
  return Splitter{
      .pattern = Pattern(Regex(str(R"([{0}]+|[^{0}\p{{White_Space}}]+)", kWordCharacters))),
      .delimiters = Delimiters::Removed,
      .inverted = true};
}

Step read_bert(Settings& /*settings*/) {
  return [](const Piece& piece, Budget& budget, Words& words) {
    Words spaced;
    Splitter{Pattern(is_space), Delimiters::Removed}(piece, budget, spaced);
    for (const Piece& word : spaced)
      Splitter{Pattern(is_punctuation), Delimiters::Isolated}(word, budget, words);
  };
}

Step read_byte_level(Settings& settings) {
  constexpr std::string_view kGpt2Words =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
      R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";
  settings.ignore({"trim_offsets"});
  const bool adds_space = settings.flag("add_prefix_space");
  std::optional<Splitter> splitter;
  if (settings.flag("use_regex", true))
    splitter = {Pattern(Regex(kGpt2Words)), Delimiters::Isolated};
  return [=](Piece piece, Budget& budget, Words& words) {
    if (adds_space && !piece.text.starts_with(' ')) piece.prepend(" ");
    const std::size_t first = words.size();
    if (splitter) {
      (*splitter)(piece, budget, words);
    } else {
      words.push_back(std::move(piece));
    }
    for (Piece& word : std::span(words).subspan(first)) spell_bytes(word);
  };
}

Step read_metaspace(Settings& settings) {
  return [options = Metaspace(settings)](Piece piece, Budget& budget, Words& words) {
    Pattern(" ").replace_all(piece, options.mark, budget);
    const bool marked = options.prepend == Metaspace::Prepend::Always ||
                        (options.prepend == Metaspace::Prepend::First && piece.lead > 0);
    if (marked && !piece.text.starts_with(options.mark)) piece.prepend(options.mark);
    if (!options.splits) return words.push_back(std::move(piece));
    Splitter{Pattern(options.mark), Delimiters::MergedWithNext}(piece, budget, words);
  };
}

std::size_t total_size(const Words& words) {
  std::size_t size = 0;
  for (const Piece& word : words) size += word.text.size();
  return size;
}

}  // namespace

PreTokeniser::PreTokeniser(Settings& file) {
  const std::map<std::string_view, Step (*)(Settings&)> readers = {
      {"BertPreTokenizer", read_bert},
      {"ByteLevel", read_byte_level},
      {"CharDelimiterSplit", read_delimiter},
      {"Digits", read_digits},
      {"Metaspace", read_metaspace},
      {"Punctuation", read_punctuation},
      {"Split", read_split},
      {"Whitespace", read_whitespace},
      {"WhitespaceSplit", read_whitespace_split},
  };
  file.read_steps("pre_tokenizer", "pretokenizers",
                  [&](Settings& step) { steps_.push_back(step.choose("type", readers)(step)); });
}

Words PreTokeniser::split(Piece piece, Budget& budget) const {
  Words words;
  words.push_back(std::move(piece));
  for (const Step& step : steps_) {
    const std::size_t before = total_size(words);
    for (Piece& word : std::exchange(words, {})) step(std::move(word), budget, words);
    budget.spend_on_pass(before, total_size(words));
  }
  return words;
}

}  // namespace onnxkit::tokenizing
