#pragma once

#include <functional>

#include "media/tokenizer/piece.hpp"
#include "media/tokenizer/settings.hpp"

namespace onnxkit::tokenizing {

/// Brings text into the form that the vocabulary was made from.
class Normaliser {
 public:
  using Step = std::function<void(Piece&, Budget&)>;

  explicit Normaliser(Settings& file);

  void apply(Piece& piece, Budget& budget) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace onnxkit::tokenizing
