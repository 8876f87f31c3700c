#include <utf8proc.h>

#include <unordered_set>

#include "core/annex.hpp"
#include "core/cast.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/choice.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/key_table.hpp"

namespace onnxkit {
namespace {

enum class Case : std::uint8_t { None, Lower, Upper };

/// By Unicode's simple mappings, whatever the locale.
std::string in_case(const std::string& text, Case wanted) {
  if (wanted == Case::None) return text;
  std::string result = text;
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 128; })) {
    const char first = wanted == Case::Lower ? 'A' : 'a';
    for (char& c : result) c ^= c >= first && c < first + 26 ? 'a' - 'A' : 0;
    return result;
  }
  result.clear();
  for (const char32_t code : from_utf8(text)) {
    const auto point = static_cast<utf8proc_int32_t>(code);
    // utf8proc would give the capital sharp s, which Unicode's mappings do not.
    const auto upper = code == U'ß' ? point : utf8proc_toupper(point);
    result += to_utf8(wanted == Case::Lower ? utf8proc_tolower(point) : upper);
  }
  return result;
}

void infer_normaliser(Inference& in) {
  require(in.rank(0) == 1 || (in.rank(0) == 2 && assume_equal(in.shape(0)[0], 1)),
          "it needs the shape [C] or [1,C], not {}", in.shape(0));
  Dims shape = in.shape(0);
  shape.back() = Dim::unknown();
  in.set_shape(0, shape);
}

Evaluate load_normaliser(const Node& node) {
  const Case action = choice<Case>(node, "case_change_action", {"NONE", "LOWER", "UPPER"});
  const Case folding = node.flag("is_case_sensitive") ? Case::None : Case::Lower;
  std::unordered_set<std::string> stop_words;
  for (const std::string& word : node.attributes.get<Strings>("stopwords", {}))
    stop_words.insert(in_case(word, folding));
  return [=](const Call& call) {
    Strings kept;
    for (const std::string& word : call.in(0).as<std::string>()) {
      if (!stop_words.contains(in_case(word, folding))) kept.push_back(in_case(word, action));
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = call.in(0).shape();
    shape.back() = std::ssize(kept);
    call.outputs[0] = tensor_of(shape, kept);
  };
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
  const std::string delimiter = call.node.text("delimiter", "");
  const int64_t most = call.node.integer("maxsplit", -1);
  for (const std::string& text : call.in(0).as<std::string>()) {
    const int64_t count = std::ssize(rows.emplace_back(split(text, delimiter, most)));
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

Evaluate load_regex(const Node& node) {
  const std::shared_ptr<const Re2> pattern = annex().compile(node.text("pattern", ""));
  require(pattern->error().empty(), "its pattern is not valid: {}", printable(pattern->error()));
  return [=](const Call& call) {
    std::ranges::transform(call.in(0).as<std::string>(), call.out().as<bool>().begin(),
                           [&](const std::string& text) { return pattern->matches_all_of(text); });
  };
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

class NgramCounter {
 public:
  explicit NgramCounter(const Node& node) : NgramCounter(node, pool_of(node)) {}

  void operator()(const Call& call) const {
    const Ints words = vocabulary_.positions_of(cast(call.in(0), key_type_));
    const int64_t length = call.in(0).shape().back();
    const int64_t width = call.out().shape().back();
    const auto fill_rows = [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const std::span<float> y = call.out().as<float>().subspan(row * width, width);
        std::ranges::fill(y, 0);
        count(std::span(words).subspan(row * length, length), y);
        weigh(y);
      }
    };
    call.context.engine.pool().split(call.out().size() / width, width + length, fill_rows);
  }

 private:
  enum class Mode : std::uint8_t { Count, Presence, WeightedCount };

  static Tensor pool_of(const Node& node) {
    return node.attributes.has("pool_strings")
               ? vector_of(node.attributes.get<Strings>("pool_strings"))
               : vector_of(node.integers("pool_int64s"));
  }

  NgramCounter(const Node& node, const Tensor& pool)
      : vocabulary_(pool),
        key_type_(pool.dtype()),
        pool_size_(pool.size()),
        mode_(choice<Mode>(node, "mode", {"TF", "IDF", "TFIDF"})),
        weights_(node.attributes.get<Floats>("weights", {})),
        shortest_(node.integer("min_gram_length")),
        longest_(node.integer("max_gram_length")),
        most_skips_(node.integer("max_skip_count")) {
    const Ints words = vocabulary_.positions_of(pool);
    const Ints columns = node.integers("ngram_indexes");
    Ints starts = node.integers("ngram_counts");
    starts.push_back(pool.size());
    require(starts[0] >= 0 && std::ranges::is_sorted(starts),
            "its ngram_counts do not fit its pool");
    size_t number = 0;
    for (int64_t n = 1; n < std::ssize(starts); ++n) {
      for (int64_t at = starts[n - 1]; at + n <= starts[n]; at += n) {
        require(number < columns.size(), "it has fewer ngram_indexes than n-grams");
        int64_t prefix = 0;
        for (const int64_t word : std::span(words).subspan(at, n))
          prefix = longer_.try_emplace(key_of(prefix, word), longer_.size() + 1).first->second;
        columns_.resize(longer_.size() + 1, -1);
        columns_[prefix] = columns[number++];
      }
    }
  }

  int64_t key_of(int64_t prefix, int64_t word) const { return prefix * pool_size_ + word; }

  void count(std::span<const int64_t> words, std::span<float> y) const {
    const int64_t length = std::ssize(words);
    for (int64_t step = 1; step - 1 <= std::min(most_skips_, length); ++step) {
      for (int64_t start = 0; start < length; ++start) {
        int64_t prefix = 0;
        for (int64_t n = 1, at = start; n <= longest_ && at < length; ++n, at += step) {
          const auto found =
              words[at] < 0 ? longer_.end() : longer_.find(key_of(prefix, words[at]));
          if (found == longer_.end()) break;
          prefix = found->second;
          // A single word is the same whatever is skipped.
          if (n >= shortest_ && (n > 1 || step == 1) && columns_[prefix] >= 0)
            ++y[columns_[prefix]];
        }
      }
    }
  }

  void weigh(std::span<float> counts) const {
    for (size_t i = 0; mode_ != Mode::Count && i < counts.size(); ++i) {
      counts[i] = (mode_ == Mode::Presence ? std::min(counts[i], 1.0F) : counts[i]) *
                  (i < weights_.size() ? weights_[i] : 1);
    }
  }

  KeyTable vocabulary_;
  DType key_type_;
  int64_t pool_size_;
  /// Each start of an n-gram has a number, and the empty one 0. This leads from one to the next.
  std::unordered_map<int64_t, int64_t> longer_;
  /// For each of those, its column, or -1 if it is no whole n-gram.
  Ints columns_;
  Mode mode_;
  Floats weights_;
  int64_t shortest_, longest_, most_skips_;
};

}  // namespace

Operators string_operators() {
  return {
      binary<kStrings>("StringConcat", std::plus{}),
      {.name = "StringNormalizer",
       .types = kStrings,
       .infer = infer_normaliser,
       .load = load_normaliser},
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
       .load = load_regex},
      {.name = "TfIdfVectorizer",
       .types = kStrings | kIndices,
       .infer = infer_tf_idf,
       .load = load_as<NgramCounter>},
  };
}

}  // namespace onnxkit
