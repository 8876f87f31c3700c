#include "media/tokenizer/tokenizer_file.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "formats/sniff.hpp"

namespace onnxkit::tokenizing {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kDeepestNesting = 64;

/// Hugging Face's parser divides a number's digits by a power of ten, and so rounds twice. The last
/// bit of a score decides between splits that would tie, such as "." + ".." and ".." + ".".
double as_hugging_face_reads(std::string digits, double nearest) {
  const std::size_t point = digits.find('.');
  if (point == std::string::npos) return nearest;
  digits.erase(point, 1);
  int64_t whole = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, whole) != std::from_chars_result{end, {}}) return nearest;
  return static_cast<double>(whole) / std::pow(10.0, digits.size() - point);
}

std::string_view text_of(const Json& value) { return value.get_ref<const std::string&>(); }

bool is_pair(const Json& value) { return value.is_array() && value.size() == 2; }

/// Builds the tree, but for the entries of the two lists.
class Reader final : public Json::json_sax_t {
 public:
  TokenizerFile file;

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(double value, const std::string& text) override {
    return add(as_hugging_face_reads(text, value));
  }
  bool string(std::string& value) override { return add(value); }
  bool binary(binary_t& value) override { return add(value); }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    open_.back().key = name;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    error_position = position;
    return false;
  }

  std::size_t error_position = 0;

 private:
  struct Container {
    Json value;
    /// Of the member that is being read.
    std::string key;
  };

  bool open(Json container) {
    require(open_.size() < kDeepestNesting, "it nests more than {} levels deep", kDeepestNesting);
    open_.push_back({.value = std::move(container)});
    return true;
  }

  bool close() {
    Json container = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(container));
  }

  bool is_in(std::string_view list) const {
    return open_.size() == 3 && open_[1].key == list && open_[0].key == "model";
  }

  bool add(Json value) {
    if (open_.empty()) {
      file.settings = std::make_shared<const Json>(std::move(value));
      return true;
    }
    auto& [container, key] = open_.back();
    if (is_in("merges")) {
      add_merge(value);
    } else if (is_in("vocab")) {
      container.is_object() ? add_token(key, value) : add_scored_token(value);
    } else if (container.is_object()) {
      container[key] = std::move(value);
    } else {
      container.push_back(std::move(value));
    }
    return true;
  }

  void add_token(std::string_view token, const Json& id) {
    if (!id.is_number_unsigned() || !std::in_range<TokenId>(id.get<std::uint64_t>()))
      fail("model: the token {} has no valid id", quote(token));
    file.lists.tokens.push_back(token);
    file.lists.ids.push_back(id.get<TokenId>());
  }

  void add_scored_token(const Json& entry) {
    const std::size_t id = file.lists.ids.size();
    require(is_pair(entry) && entry[0].is_string() && entry[1].is_number(),
            "model: entry {} of 'vocab' is not a token and a score", id);
    add_token(text_of(entry[0]), id);
    file.lists.scores.push_back(entry[1].get<double>());
  }

  /// Either ["a", "b"] or "a b".
  void add_merge(const Json& merge) {
    if (is_pair(merge) && merge[0].is_string() && merge[1].is_string())
      return add_merge(text_of(merge[0]), text_of(merge[1]));
    const std::string_view line = merge.is_string() ? text_of(merge) : "";
    if (line.starts_with("#version")) return;
    require(std::ranges::count(line, ' ') == 1, "model: entry {} of 'merges' is not two tokens",
            file.lists.merges.size() / 2);
    const std::size_t space = line.find(' ');
    add_merge(line.substr(0, space), line.substr(space + 1));
  }

  void add_merge(std::string_view left, std::string_view right) {
    file.lists.merges.push_back(left);
    file.lists.merges.push_back(right);
  }

  std::vector<Container> open_;
};

[[noreturn]] void refuse_syntax(std::string_view json, std::size_t position) {
  refuse_placeholder(json);
  if (json.starts_with("\xFF\xFE") || json.starts_with("\xFE\xFF"))
    throw Error("it is UTF-16 text", "save it as UTF-8");
  if (position > json.size()) throw Error("the file is truncated", "download or copy it again");
  const std::string_view read = json.substr(0, position - 1);
  throw Error(str("it is not valid JSON in UTF-8: see line {}, byte {}",
                  std::ranges::count(read, '\n') + 1, read.size() - read.rfind('\n')),
              "pass the model's tokenizer.json");
}

}  // namespace

TokenizerFile read_tokenizer_file(std::string_view json) {
  Reader reader;
  if (!Json::sax_parse(json, &reader)) refuse_syntax(json, reader.error_position);
  return std::move(reader.file);
}

}  // namespace onnxkit::tokenizing
