// What the commands that write a model have in common.
#pragma once

#include "api/state.hpp"

namespace onnxkit {

/// Refuses a path whose extension is no model's. `others` goes into the hint.
void require_model_path(const Path& path, std::string_view others = "");

void write_model(const Module& module, const Path& path, bool with_external_data = false);

/// Infers the module. A fault that only comes of taking sizes of one name as equal is none.
void require_valid(Module& module);

void move_to_opset(Module& module, int64_t opset);

int64_t count_nodes(const Module& module);

}  // namespace onnxkit
