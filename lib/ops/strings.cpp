#include "ops/families.hpp"

namespace onnxkit {

Operators string_operators() { return {}; }

}  // namespace onnxkit
