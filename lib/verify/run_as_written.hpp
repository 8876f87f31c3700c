#pragma once

#include "graph/module.hpp"
#include "kernels/product_backends.hpp"
#include "ops/run_state.hpp"

namespace onnxkit {

/// Runs a model as written, with no rewrites, and with each weight in memory only while it is used.
/// Inputs that have a default may be left out.
std::vector<NamedValue> run_as_written(const Module& module, std::span<const NamedValue> inputs,
                                       Engine engine, RunState state);

}  // namespace onnxkit
