// Files that hold several named tensors: NumPy's .npz and safetensors.
#pragma once

#include "core/files.hpp"
#include "core/weight.hpp"

namespace onnxkit {

using NamedWeights = std::vector<std::pair<std::string, Weight>>;

bool is_zip(std::string_view content);
std::vector<NamedValue> read_npz(const Bytes& file);
void write_npz(const NamedWeights& arrays, const Path& path);

/// No tensor can have this name there.
inline constexpr std::string_view kSafetensorsMetadata = "__metadata__";

bool is_safetensors(std::string_view content);
std::vector<NamedValue> read_safetensors(const Bytes& file);
void write_safetensors(const NamedWeights& tensors, const Path& path);

}  // namespace onnxkit
