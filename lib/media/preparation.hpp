// How pictures and sound are to become a model's inputs.
#pragma once

#include "core/files.hpp"
#include "media/pictures/scale.hpp"
#include "onnxkit/files.hpp"

namespace onnxkit {

struct PictureSteps {
  /// The shorter side, or height and width; empty for neither.
  Ints resize{};
  /// A cap on the longer side, when the shorter one is given.
  std::optional<int64_t> longest{};
  /// Height and width, for an input that leaves them open.
  Ints crop{};
  Filter filter = Filter::Bilinear;
  /// From a byte to a float.
  double scale = 1.0 / 255;
  /// For all channels or for each; empty for none.
  std::vector<double> mean{}, deviation{};
  bool is_bgr = false;
};

struct SoundSteps {
  /// 0 keeps the file's.
  int rate = 0;
  /// To a mean of 0 and a variance of 1.
  bool normalises = false;
};

/// These take what the options leave open from a preprocessor_config.json beside the model.
PictureSteps picture_steps(const InputOptions& options, const Path& model);
SoundSteps sound_steps(const InputOptions& options, const Path& model);

}  // namespace onnxkit
