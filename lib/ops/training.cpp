#include "ops/families.hpp"

namespace onnxkit {

Operators training_operators() { return {}; }

}  // namespace onnxkit
