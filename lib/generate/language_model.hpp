// The loop from a prompt to text.
#pragma once

#include "generate/decoder.hpp"
#include "generate/encoder.hpp"
#include "media/tokenizer/tokenizer.hpp"
#include "onnxkit/generate.hpp"

namespace onnxkit {

class LanguageModel {
 public:
  /// `load` reads a model's file.
  LanguageModel(const ModelFiles& files, FunctionRef<Module(const Path&)> load,
                const Execution& execution);

  Generation generate(std::string_view prompt, const GenerateOptions& options,
                      const TextHandler& on_text);

 private:
  Ints tokenise(std::string_view prompt) const;
  Encoded encode(std::span<const int64_t> prompt);

  ModelConfig config_;
  Tokenizer tokenizer_;
  std::optional<Encoder> encoder_;
  std::optional<Projector> projector_;
  std::optional<Decoder> decoder_;
};

}  // namespace onnxkit
