#include "ops/families.hpp"

namespace onnxkit {

Operators ml_operators() { return {}; }

}  // namespace onnxkit
