#pragma once

#include "graph/module.hpp"
#include "kernels/engine.hpp"
#include "ops/run_state.hpp"

namespace onnxkit {

/// Runs a model as written, with no rewrites, and with each weight in memory only while it is used.
/// Inputs that have a default may be left out.
std::vector<NamedValue> run_as_written(const Module& module, std::span<const NamedValue> inputs,
                                       Engine engine, RunState state);

/// Refuses a value that does not have the input's type, or its fixed sizes.
void check_input(const Edge& input, const Value& value);

}  // namespace onnxkit
