// Whether a model is sound, and whether onnxkit can run it.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Whether it is a LayerNormalization from before that was standard, as ONNX Runtime's optimiser
/// writes them.
bool came_early(const Node& node);

/// Refuses the first node that does not fit ONNX's definition of its operator.
void check_schemas(const Module& module);

/// A warning for an opset that is only tried.
std::optional<std::string> doubt_about_opset(const Module& module);

/// The operators that onnxkit lacks, with their counts. Functions must have been inlined.
std::map<std::string, int64_t> unsupported_operators(const Module& module);

/// Refuses a model that has any, and lists them all.
void require_supported(const Module& module);

}  // namespace onnxkit
