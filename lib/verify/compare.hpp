#pragma once

#include <optional>

#include "core/tensor.hpp"

namespace onnxkit {

/// Floats agree when |actual - expected| <= absolute + relative * |expected|. The defaults are
/// those of ONNX's tests.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

/// How two values differ, or nothing if they agree. Anything but floats must be equal; NaN agrees
/// with NaN. A bfloat16 may be two of its steps off, whatever the tolerance.
std::optional<std::string> difference(const Value& actual, const Value& expected,
                                      Tolerance tolerance = {});

}  // namespace onnxkit
