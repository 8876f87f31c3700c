// A model's inputs and outputs as files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnxkit/model.hpp"

namespace onnxkit {

/// Reads each "[NAME=]FILE": .npy, .npz, .safetensors or ONNX .pb. Without a NAME, a file goes to
/// the inputs that are named inside it, or to the one that has its stem as a name, or to the next
/// that needs a value. Another numeric type is converted and a missing batch axis added, with a
/// note.
ONNXKIT_API std::vector<NamedValue> read_inputs(const Model& model,
                                                const std::vector<std::string>& files);

enum class TensorFormat : std::uint8_t { Npy, Pb };

/// Writes one output to a .npy or .pb file, all to a .npz or .safetensors file, or one file each,
/// in `format`, to a folder: a path that ends in a slash or is one already.
ONNXKIT_API void write_outputs(const Model& model, const std::vector<NamedValue>& outputs,
                               const std::filesystem::path& path,
                               TensorFormat format = TensorFormat::Npy);

}  // namespace onnxkit
