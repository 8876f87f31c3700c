// Equality to the last bit, so that 0 is not -0 and NaN is itself.
#pragma once

#include "graph/attributes.hpp"

namespace onnxkit {

bool same_weight(const Weight& a, const Weight& b);
bool same_attribute(const Attribute& a, const Attribute& b);
/// In any order.
bool same_attributes(const Attributes& a, const Attributes& b);

}  // namespace onnxkit
