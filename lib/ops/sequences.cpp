#include "ops/families.hpp"

namespace onnxkit {

Operators sequence_operators() { return {}; }

}  // namespace onnxkit
