// Parsing tokenizer.json. Nearly all of it is two lists, which would take ten times their size as
// a JSON tree, so they are packed as they are read.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "media/tokenizer/vocabulary.hpp"

namespace onnxkit::tokenizing {

/// The model's "vocab" and "merges".
struct ModelLists {
  StringList tokens;
  std::vector<TokenId> ids;
  /// Only Unigram's tokens have them.
  std::vector<double> scores;
  /// The left and the right token of each merge, in turn.
  StringList merges;
};

struct TokenizerFile {
  /// All of the file, with the two lists left empty.
  std::shared_ptr<const nlohmann::json> settings;
  ModelLists lists;
};

TokenizerFile read_tokenizer_file(std::string_view json);

}  // namespace onnxkit::tokenizing
