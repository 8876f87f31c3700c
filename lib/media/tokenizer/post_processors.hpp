#pragma once

#include "media/tokenizer/settings.hpp"

namespace onnxkit::tokenizing {

/// The special tokens around a single text.
struct Frame {
  Ids before;
  Ids after;
};

Frame read_post_processor(Settings& file);

}  // namespace onnxkit::tokenizing
