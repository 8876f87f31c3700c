#include "ops/families.hpp"

namespace onnxkit {

Operators einsum_operators() { return {}; }

}  // namespace onnxkit
