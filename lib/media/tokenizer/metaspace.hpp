#pragma once

#include "media/tokenizer/settings.hpp"

namespace onnxkit::tokenizing {

/// The options that the pre-tokeniser and the decoder of this name share.
struct Metaspace {
  enum class Prepend : std::uint8_t { Always, First, Never };

  /// What stands for a space; usually "▁".
  std::string mark;
  Prepend prepend = Prepend::Always;
  bool splits = true;

  explicit Metaspace(Settings& settings)
      : mark(settings.character("replacement")), splits(settings.flag("split", true)) {
    if (settings.has("prepend_scheme")) {
      prepend = settings.choose<Prepend>(
          "prepend_scheme",
          {{"always", Prepend::Always}, {"first", Prepend::First}, {"never", Prepend::Never}});
    }
    // Older files have these two, of which the second repeats the mark.
    if (!settings.flag("add_prefix_space", true)) prepend = Prepend::Never;
    settings.ignore({"str_rep"});
  }
};

}  // namespace onnxkit::tokenizing
