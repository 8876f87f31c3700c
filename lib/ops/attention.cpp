#include "ops/families.hpp"

namespace onnxkit {

Operators attention_operators() { return {}; }

}  // namespace onnxkit
