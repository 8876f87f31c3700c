// Resampling along the last axis, where a vector of results needs only one vector of the input.
#pragma once

#include "kernels/resample.hpp"

namespace onnxkit {

/// Returns false, and does nothing, unless the resampling is of that kind. `split.inner` is 1.
bool stretch_rows(const Resampling& resampling, AxisSplit split, const float* x, float* y,
                  ThreadPool& pool);

}  // namespace onnxkit
