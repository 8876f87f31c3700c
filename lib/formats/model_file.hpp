#pragma once

#include "core/files.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// Reads a model in any form, recognised by its content: .okm, or ONNX as binary, protobuf text,
/// JSON or ONNX text, gzip-compressed or not. Refuses anything else by what it is. `flaws` is as
/// for `read_onnx`.
Module read_model(const Bytes& file, const Path& path, std::vector<Error>* flaws = nullptr);

/// Why ONNX's own checker refuses a file that `read_model` takes, if it does.
std::optional<std::string> complaint_about(const Bytes& file);

}  // namespace onnxkit
