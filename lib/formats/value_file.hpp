#pragma once

#include "core/files.hpp"
#include "core/type.hpp"

namespace onnxkit {

/// Reads .npy, .npz, .safetensors or ONNX .pb, recognised by content. A value without a name in
/// the file has an empty one. `type` tells which kind of message a .pb holds.
std::vector<NamedValue> read_values(const Bytes& file, const Type& type);

/// Whether the file holds values under names.
bool is_archive(std::string_view content);

/// The name inside a .pb that holds a value of this type; empty for any other file.
std::string stored_name(const Bytes& file, const Type& type);

}  // namespace onnxkit
