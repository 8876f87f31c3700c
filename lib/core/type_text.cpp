// Reading shapes and types as people write them.
#include <charconv>

#include "core/limits.hpp"
#include "core/type.hpp"

namespace onnxkit {
namespace {

DType parse_dtype(std::string_view word) {
  if (word == "unknown") return DType::Undefined;
  for (int i = 1; i < kDTypeCount; ++i) {
    if (to_string(static_cast<DType>(i)) == word) return static_cast<DType>(i);
  }
  throw Error(str("{} is not a type", quote(word)),
              "write it like float32[batch,3] or sequence<int64>");
}

}  // namespace

Dims parse_shape(std::string_view text) {
  const std::string_view whole = text;
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const bool crossed = text.find_first_not_of("0123456789x ") == std::string_view::npos;
  Dims dims;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(crossed ? 'x' : ',', start), text.size());
    std::string word(text.substr(start, end - start));
    word.erase(0, word.find_first_not_of(' '));
    word.erase(word.find_last_not_of(' ') + 1);
    int64_t number = -1;
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), number);
    if (is_identifier(word)) {
      dims.push_back(Dim::named(word));
    } else if (number >= 0 && parsed.ptr == word.data() + word.size()) {
      dims.emplace_back(number);
    } else {
      throw Error(str("{} is not a shape", quote(whole)),
                  "write sizes or names with commas, such as 1,3,224,224 or batch,3,224,224");
    }
    start = end + 1;
  }
  require_plausible_rank(dims.size());
  return dims;
}

Type parse_type(std::string_view text) {
  using Container = Type::Container;
  Type type;
  const auto take = [&](char end) {
    const std::string_view word = text.substr(0, text.find(end));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    return word;
  };
  while (text.ends_with('>')) {
    text.remove_suffix(1);
    const std::string_view word = take('<');
    require(word == "sequence" || word == "optional" || word == "map", "{} is not a container",
            quote(word));
    type.containers.push_back({word == "sequence" ? Container::Sequence : Container::Optional});
    if (word == "map") type.containers.back() = {Container::Map, parse_dtype(take(','))};
  }
  const size_t bracket = text.find('[');
  type.dtype = parse_dtype(text.substr(0, bracket));
  if (bracket != std::string_view::npos) type.shape = parse_shape(text.substr(bracket));
  return type;
}

}  // namespace onnxkit
