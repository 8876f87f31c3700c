// The native file, which docs/native-format.md defines.
#pragma once

#include "core/files.hpp"
#include "graph/module.hpp"

namespace onnxkit {

bool is_okm(std::string_view content);

/// Checks everything but the weights at once, and each weight when it is first read.
Module read_okm(const Bytes& file);

/// Weights that have a packing are stored so. One weight at a time is in memory.
void write_okm(const Module& module, const Path& path);

}  // namespace onnxkit
