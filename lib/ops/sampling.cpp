#include "ops/families.hpp"

namespace onnxkit {

Operators sampling_operators() { return {}; }

}  // namespace onnxkit
