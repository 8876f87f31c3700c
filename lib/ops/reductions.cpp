#include "ops/families.hpp"

namespace onnxkit {

Operators reduction_operators() { return {}; }

}  // namespace onnxkit
