#pragma once

#include "core/text.hpp"
#include "graph/graph.hpp"

namespace onnxkit {

/// A text attribute as the enumerator at its position in `words`. The first word is the default.
template <class Enum>
Enum choice(const Node& node, std::string_view attribute, const Strings& words) {
  const std::string word = node.text(attribute, words.front());
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    fail("{} is {}, but must be one of {}", attribute, quote(word), join(words, ", "));
  }
  return static_cast<Enum>(found - words.begin());
}

}  // namespace onnxkit
