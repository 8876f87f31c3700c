#pragma once

#include <functional>

#include "media/tokenizer/piece.hpp"
#include "media/tokenizer/settings.hpp"

namespace onnxkit::tokenizing {

/// Cuts text into the words that the model takes one at a time. None of them is empty.
class PreTokeniser {
 public:
  /// Appends the words of one piece.
  using Step = std::function<void(Piece, Budget&, std::vector<Piece>&)>;

  explicit PreTokeniser(Settings& file);

  std::vector<Piece> split(Piece piece, Budget& budget) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace onnxkit::tokenizing
