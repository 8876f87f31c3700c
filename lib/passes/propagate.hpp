#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// After the shape rule: gives small outputs their values if the inputs are constants, or their
/// symbolic elements if the inputs are made from sizes.
void propagate_values(const Operator& op, Inference& inference);

}  // namespace onnxkit
