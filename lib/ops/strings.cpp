#include <re2/re2.h>

#include <clocale>
#include <cwctype>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "ops/choice.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

enum class Case : std::uint8_t { None, Lower, Upper };

/// By Unicode's simple mappings, whatever the locale.
std::string in_case(const std::string& text, Case wanted) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (wanted == Case::None) return text;
  require(unicode != nullptr, "changing case needs the system's C.UTF-8 locale");
  std::string result;
  for (const char32_t code : from_utf8(text))
    result +=
        to_utf8(wanted == Case::Lower ? towlower_l(code, unicode) : towupper_l(code, unicode));
  return result;
}

void infer_normaliser(Inference& in) {
  require(in.rank(0) == 1 || (in.rank(0) == 2 && assume_equal(in.shape(0)[0], 1)),
          "it needs the shape [C] or [1,C], not {}", in.shape(0));
  Dims shape = in.shape(0);
  shape.back() = Dim::unknown();
  in.set_shape(0, shape);
}

void evaluate_normaliser(const Call& call) {
  const Case action = choice<Case>(call.node, "case_change_action", {"NONE", "LOWER", "UPPER"});
  const Case folding = call.node.flag("is_case_sensitive") ? Case::None : Case::Lower;
  std::set<std::string> stop_words;
  for (const std::string& word : call.node.attributes.get<Strings>("stopwords", {}))
    stop_words.insert(in_case(word, folding));
  Strings kept;
  for (const std::string& word : call.in(0).as<std::string>()) {
    if (!stop_words.contains(in_case(word, folding))) kept.push_back(in_case(word, action));
  }
  if (kept.empty()) kept.emplace_back();
  Shape shape = call.in(0).shape();
  shape.back() = std::ssize(kept);
  call.outputs[0] = tensor_of(shape, kept);
}

Strings split(std::string_view text, const std::string& delimiter, int64_t most) {
  constexpr std::string_view kSpace = " \t\n\r\f\v";
  const auto skip_space = [&] {
    text.remove_prefix(delimiter.empty() ? std::min(text.find_first_not_of(kSpace), text.size())
                                         : 0);
  };
  Strings parts;
  for (skip_space(); std::ssize(parts) != most; skip_space()) {
    const size_t end = delimiter.empty() ? text.find_first_of(kSpace) : text.find(delimiter);
    if (end == std::string_view::npos) break;
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  if (!text.empty() || !delimiter.empty()) parts.emplace_back(text);
  return parts;
}

void infer_split(Inference& in) {
  in.set_dtype(1, DType::Int64);
  Dims shape = in.shape(0);
  in.set_shape(1, shape);
  shape.push_back(Dim::unknown());
  in.set_shape(0, shape);
}

void evaluate_split(const Call& call) {
  std::vector<Strings> rows;
  int64_t width = 0;
  for (const std::string& text : call.in(0).as<std::string>()) {
    const int64_t count = std::ssize(rows.emplace_back(
        split(text, call.node.text("delimiter", ""), call.node.integer("maxsplit", -1))));
    call.out(1).as<int64_t>()[rows.size() - 1] = count;
    width = std::max(width, count);
  }
  Shape shape = call.in(0).shape();
  shape.push_back(width);
  Tensor parts(DType::String, shape);
  for (size_t i = 0; i < rows.size(); ++i)
    std::ranges::move(rows[i], raw<std::string>(parts) + i * width);
  call.outputs[0] = parts;
}

void evaluate_regex(const Call& call) {
  const RE2 pattern(call.node.text("pattern", ""), RE2::Quiet);
  require(pattern.ok(), "its pattern is not valid: {}", printable(pattern.error()));
  std::ranges::transform(call.in(0).as<std::string>(), call.out().as<bool>().begin(),
                         [&](const std::string& text) { return RE2::FullMatch(text, pattern); });
}

void infer_tf_idf(Inference& in) {
  in.set_dtype(0, DType::Float32);
  const Ints& columns = in.node.attributes.get<Ints>("ngram_indexes");
  require(!columns.empty() && std::ranges::min(columns) >= 0, "its ngram_indexes are not valid");
  require(in.rank(0) == 1 || in.rank(0) == 2, "it needs one or two axes, not the shape {}",
          in.shape(0));
  Dims shape = in.shape(0);
  shape.back() = Dim(std::ranges::max(columns)) + 1;
  in.set_shape(0, shape);
}

/// Each n-gram of the pool with its number. Integers are taken as their text.
std::map<Strings, size_t> ngrams_of(const Node& node) {
  const Strings pool = node.attributes.has("pool_strings")
                           ? node.attributes.get<Strings>("pool_strings")
                           : to_vector<std::string>(vector_of(node.integers("pool_int64s")));
  Ints starts = node.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  require(starts[0] >= 0 && std::ranges::is_sorted(starts), "its ngram_counts do not fit its pool");
  std::map<Strings, size_t> ngrams;
  size_t number = 0;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    for (int64_t at = starts[n - 1]; at + n <= starts[n]; at += n)
      ngrams[{pool.begin() + at, pool.begin() + at + n}] = number++;
  }
  require(number <= node.integers("ngram_indexes").size(),
          "it has fewer ngram_indexes than n-grams");
  return ngrams;
}

void evaluate_tf_idf(const Call& call) {
  enum class Mode : std::uint8_t { Count, Presence, WeightedCount };
  const Node& node = call.node;
  const Mode mode = choice<Mode>(node, "mode", {"TF", "IDF", "TFIDF"});
  const auto ngrams = ngrams_of(node);
  const Ints columns = node.integers("ngram_indexes");
  const auto weights = node.attributes.get<Floats>("weights", {});
  const Strings words = to_vector<std::string>(call.in(0));
  const int64_t length = call.in(0).shape().back();
  const int64_t width = call.out().shape().back();
  const std::span<float> y = call.out().as<float>();
  std::ranges::fill(y, 0);
  for (int64_t at = 0; at < std::ssize(words); ++at) {
    for (int64_t step = 1; step - 1 <= std::min(node.integer("max_skip_count"), length); ++step) {
      Strings gram;
      for (int64_t i = at;
           i / length == at / length && std::ssize(gram) < node.integer("max_gram_length");
           i += step) {
        gram.push_back(words[i]);
        // A single word is the same whatever is skipped.
        const auto found =
            std::ssize(gram) >= node.integer("min_gram_length") && (gram.size() > 1 || step == 1)
                ? ngrams.find(gram)
                : ngrams.end();
        if (found != ngrams.end()) ++y[at / length * width + columns[found->second]];
      }
    }
  }
  for (int64_t i = 0; mode != Mode::Count && i < std::ssize(y); ++i) {
    y[i] = (mode == Mode::Presence ? std::min(y[i], 1.0F) : y[i]) *
           (i % width < std::ssize(weights) ? weights[i % width] : 1);
  }
}

}  // namespace

Operators string_operators() {
  return {
      binary<kStrings>("StringConcat", std::plus{}),
      {.name = "StringNormalizer",
       .types = kStrings,
       .infer = infer_normaliser,
       .evaluate = evaluate_normaliser},
      {.name = "StringSplit",
       .outputs = {2},
       .types = kStrings,
       .infer = infer_split,
       .evaluate = evaluate_split},
      {.name = "RegexFullMatch",
       .types = kStrings,
       .infer =
           [](Inference& in) {
             in.set_dtype(0, DType::Bool);
             infer_same_shape(in);
           },
       .evaluate = evaluate_regex},
      {.name = "TfIdfVectorizer",
       .types = kStrings | kIndices,
       .infer = infer_tf_idf,
       .evaluate = evaluate_tf_idf},
  };
}

}  // namespace onnxkit
