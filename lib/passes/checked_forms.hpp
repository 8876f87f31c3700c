// Loading ONNX's schemas takes longer than a small model's first run. So generated code brings a
// record of the forms of node that have been checked, and only a line that was edited needs them.
#pragma once

#include <set>

#include "graph/module.hpp"

namespace onnxkit {

/// Notes the forms of a valid model's nodes, without their default attributes, in `record`.
void record_forms(const Graph& checked, Module& record);

using Forms = std::set<std::string>;

Forms recorded_forms(const Module& record);

bool has_only(const Graph& graph, const Forms& forms);

}  // namespace onnxkit
