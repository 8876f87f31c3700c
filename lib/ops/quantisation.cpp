#include "ops/families.hpp"

namespace onnxkit {

Operators quantisation_operators() { return {}; }

}  // namespace onnxkit
