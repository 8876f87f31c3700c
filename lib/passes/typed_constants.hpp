// Some of ONNX's definitions add a float32 constant to an operand of whatever type the call has.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// The function, or a copy of it for this call in which such constants are cast first.
std::shared_ptr<const Function> with_typed_constants(std::shared_ptr<const Function> function,
                                                     const Node& call);

}  // namespace onnxkit
