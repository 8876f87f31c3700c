#include "ops/families.hpp"

namespace onnxkit {

Operators scatter_operators() { return {}; }

}  // namespace onnxkit
