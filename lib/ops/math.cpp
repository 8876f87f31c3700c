#include "ops/families.hpp"

namespace onnxkit {

Operators math_operators() { return {}; }

}  // namespace onnxkit
