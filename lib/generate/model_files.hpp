// Where the parts of an exported language model lie.
#pragma once

#include <optional>

#include "core/files.hpp"

namespace onnxkit {

class ModelFiles {
 public:
  /// Takes a folder as exporters or model hubs lay it out, or a decoder in one.
  explicit ModelFiles(const Path& path);

  const Path& decoder() const { return decoder_; }
  /// The variant that goes with the decoder, or else the plain one. Refuses if there is neither.
  Path encoder() const;
  /// Refuses if there is none.
  Path tokenizer() const;
  /// A file beside the decoder or, if that is in a hub's `onnx` folder, one level up.
  std::optional<Path> find(const Path& name) const;

 private:
  Path decoder_;
};

}  // namespace onnxkit
