// Holding a node against its operator's schema.
#pragma once

#include "formats/onnx/schema.hpp"

namespace onnxkit {

/// Refuses a standard operator that its opset lacks, or whose attributes do not fit.
void check_against_schema(const Node& node);

/// What else does not fit: inputs and outputs that are too many, missing or of a wrong type. It
/// need not keep onnxkit from running the node, but keeps stricter runtimes. Relies on inferred
/// facts.
std::optional<std::string> misfit(const Node& node, const Schema& schema);

/// The inputs that give a node's float32 results their type. None unless that may be float16.
std::vector<size_t> float16_inputs(const Node& node);

}  // namespace onnxkit
