#pragma once

#include "runtime/plan.hpp"

namespace onnxkit {

/// Settles when each slot ends, which slots share memory, and the layout of the arena. `reads` has
/// the slots that each step reads, itself or in its bodies, once for each use.
void plan_memory(Plan& plan, const std::vector<std::vector<Plan::Index>>& reads);

}  // namespace onnxkit
