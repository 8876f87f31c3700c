#include "ops/families.hpp"

namespace onnxkit {

Operators detection_operators() { return {}; }

}  // namespace onnxkit
