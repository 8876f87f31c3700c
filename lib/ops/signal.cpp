#include "ops/families.hpp"

namespace onnxkit {

Operators signal_operators() { return {}; }

}  // namespace onnxkit
