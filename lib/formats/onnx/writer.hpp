#pragma once

#include "formats/onnx/external_data.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// The serialised ModelProto. Each weight is offered to `sink`, if there is one.
std::string write_onnx_message(const Module& module, const WeightSink& sink = {});

/// Protobuf cannot hold a message of 2 GiB; the margin is for the graph.
inline constexpr int64_t kMaxInlineWeightBytes = (int64_t{2} << 30) - (int64_t{64} << 20);

/// Writes an ONNX file. Weights of more than `inline_limit` bytes in all go to PATH.data.
void write_onnx(const Module& module, const Path& path,
                int64_t inline_limit = kMaxInlineWeightBytes);

/// By the path's extension: ONNX's own syntax as .onnxtxt, JSON as .json, or else protobuf's text.
void write_onnx_text(const Module& module, const Path& path);

}  // namespace onnxkit
