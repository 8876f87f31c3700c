#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "core/unicode.hpp"

namespace onnxkit::tokenizing {

/// A range of bytes.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// Part of a text on its way to the model. It is always valid UTF-8.
struct Piece {
  std::string text;
  /// How many of the first bytes stem from the first character of the whole text. This is all that
  /// is kept of offsets, for Metaspace's scheme "first", which marks only a piece that starts
  /// there.
  std::size_t lead = 0;

  static Piece whole(std::string_view text) {
    return {.text = std::string(text), .lead = text.empty() ? 0 : first_character(text)->length};
  }

  Piece slice(Span span) const {
    return {.text = text.substr(span.begin, span.end - span.begin),
            .lead = std::clamp(lead, span.begin, span.end) - span.begin};
  }

  /// An empty piece stays empty.
  void prepend(std::string_view prefix) {
    if (text.empty()) return;
    text.insert(0, prefix);
    if (lead > 0) lead += prefix.size();
  }

  /// Replaces each character by what `write(code, bytes, out)` appends to `out`.
  template <class Write>
  void rewrite(const Write& write) {
    Piece result;
    result.text.reserve(text.size());
    for (std::string_view rest = text; !rest.empty();) {
      const auto [code, length] = *first_character(rest);
      write(code, rest.substr(0, length), result.text);
      if (text.size() - rest.size() < lead) result.lead = result.text.size();
      rest.remove_prefix(length);
    }
    *this = std::move(result);
  }
};

}  // namespace onnxkit::tokenizing
