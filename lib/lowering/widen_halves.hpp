// Float16 and bfloat16 arithmetic becomes float32 arithmetic, for which there are fast kernels.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// The inputs and outputs of every graph keep their types, and large weights their 16 bits. It
/// comes before simplifying, some of whose rewrites take only float32.
void widen_halves(Module& module);

}  // namespace onnxkit
