#include "ops/families.hpp"

namespace onnxkit {

Operators random_operators() { return {}; }

}  // namespace onnxkit
