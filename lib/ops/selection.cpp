#include "ops/families.hpp"

namespace onnxkit {

Operators selection_operators() { return {}; }

}  // namespace onnxkit
