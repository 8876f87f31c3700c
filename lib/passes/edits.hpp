#pragma once

#include "graph/module.hpp"
#include "onnxkit/edit.hpp"

namespace onnxkit {

/// `values` stand for those of `edits`, which are still text. It does not check the result.
void apply_edits(Module& module, const Edits& edits, std::span<const NamedValue> values);

}  // namespace onnxkit
