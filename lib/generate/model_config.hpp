// What the JSON files beside a language model say that its graph does not.
#pragma once

#include <map>

#include "core/tensor.hpp"
#include "generate/model_files.hpp"

namespace onnxkit {

/// Every part may be missing, as may every file.
struct ModelConfig {
  Ints end_tokens{};
  /// The tokenizer's own end token, as it spells it.
  std::optional<std::string> end_token_text{};
  /// What an encoder-decoder's decoder reads first, and what it must answer.
  std::optional<int64_t> start_token{}, forced_first_token{};
  /// The most tokens that the model can read.
  std::optional<int64_t> context{};
  /// Of keys and values.
  std::optional<int64_t> heads{}, head_size{};
  /// For an input that the graph calls otherwise, its usual name.
  std::map<std::string, std::string> usual_names{};

  static ModelConfig read(const ModelFiles& files);
};

/// The stem of the decoder that the folder's genai_config.json names, or nothing.
std::string genai_decoder_name(const Path& folder);

}  // namespace onnxkit
