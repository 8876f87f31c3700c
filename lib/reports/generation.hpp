#pragma once

#include "onnxkit/generate.hpp"

namespace onnxkit {

Report generation_report(const Generation& generation);

}  // namespace onnxkit
