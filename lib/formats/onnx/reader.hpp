#pragma once

#include "formats/onnx/external_data.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// Reads an ONNX file whose external data is beside its `path`. Weights stay views of the files.
/// Refuses a graph that has a cycle. An undefined name, one that is defined twice or a weight that
/// cannot be read is refused too, or is added to `flaws` if that is given; the module is then only
/// fit to be checked.
Module read_onnx(const Bytes& file, const Path& path, std::vector<Error>* flaws = nullptr);

/// The same for a serialised ModelProto whose external weights `source` finds.
Module read_onnx_message(std::string_view message, const WeightSource& source,
                         std::vector<Error>* flaws = nullptr);

/// The same for a file of text: protobuf's own form, JSON or ONNX's syntax.
Module read_onnx_as_text(const Bytes& file, const Path& path);

/// The same for ONNX's text syntax.
Module read_onnx_text(const std::string& text);

}  // namespace onnxkit
