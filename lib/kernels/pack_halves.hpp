// Panels from 16-bit floats, without a float32 copy on the way.
#pragma once

#include "core/weight.hpp"

namespace onnxkit {

/// `weight` is float16 or bfloat16, has at least two axes and is not empty. The result is the same
/// numbers as a float32 weight, whose panels keep their 16 bits.
Weight packed_halves(const Weight& weight, ColumnAxis axis);

}  // namespace onnxkit
