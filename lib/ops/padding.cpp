#include "ops/families.hpp"

namespace onnxkit {

Operators padding_operators() { return {}; }

}  // namespace onnxkit
