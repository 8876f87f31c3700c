#include "ops/families.hpp"

namespace onnxkit {

Operators control_flow_operators() { return {}; }

}  // namespace onnxkit
