#include "ops/families.hpp"

namespace onnxkit {

Operators statistics_operators() { return {}; }

}  // namespace onnxkit
