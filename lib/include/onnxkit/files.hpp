// A model's inputs and outputs as files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxkit/model.hpp"

namespace onnxkit {

/// What is left out follows a preprocessor_config.json beside the model, if there is one.
struct InputOptions {
  /// Each as "NAME=1,2,3".
  std::vector<std::string> values{};
  /// It is tokenised into `input_ids` and the inputs that go with that.
  std::optional<std::string> text{};
  /// By default, the tokenizer.json beside the model.
  std::filesystem::path tokenizer{};
  /// "256" scales a picture's shorter side, and "224x320" its height and width.
  std::string resize{};
  /// Pixels from 0 to 1 become (pixel - mean) / deviation. One number, or one for each channel.
  std::vector<double> mean{}, deviation{};
  /// Samples a second to give sound; 0 keeps the file's.
  int rate = 0;
};

/// Reads each "[NAME=]FILE": .npy, .npz, .safetensors or ONNX .pb, or a picture, a sound or a
/// table. Without a NAME, a file goes to the inputs that are named inside it, or to the one that
/// has its stem as a name, or to the next that needs a value. Another numeric type is converted and
/// a missing batch axis added, with a note.
ONNXKIT_API std::vector<NamedValue> read_inputs(const Model& model,
                                                const std::vector<std::string>& files,
                                                const InputOptions& options = {});

enum class TensorFormat : std::uint8_t { Npy, Pb, Png, Wav };

/// Writes one output to a .npy, .pb, .png or .wav file, all to a .npz, .safetensors, .csv or .tsv
/// file, or one file each, in `format`, to a folder: a path that ends in a slash or is one already.
/// Sound needs a `rate`.
ONNXKIT_API void write_outputs(const Model& model, const std::vector<NamedValue>& outputs,
                               const std::filesystem::path& path,
                               TensorFormat format = TensorFormat::Npy, int rate = 0);

}  // namespace onnxkit
