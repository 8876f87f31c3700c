#pragma once

#include "formats/onnx/external_data.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// Reads an ONNX file whose external data is beside its `path`. Weights stay views of the files.
/// Refuses a graph that reads an undefined name, defines one twice or has a cycle.
Module read_onnx(const Bytes& file, const Path& path);

/// The same for a serialised ModelProto whose external weights `source` finds.
Module read_onnx_message(std::string_view message, const WeightSource& source);

/// The same for a file of text: protobuf's own form, JSON or ONNX's syntax.
Module read_onnx_as_text(const Bytes& file, const Path& path);

/// The same for ONNX's text syntax.
Module read_onnx_text(const std::string& text);

}  // namespace onnxkit
