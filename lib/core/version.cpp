#include "onnxkit/diagnostics.hpp"

namespace onnxkit {

std::string_view version() { return ONNXKIT_VERSION; }

}  // namespace onnxkit
