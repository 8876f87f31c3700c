// Resizing that moves elements without arithmetic, and so is exact for every type. A position has
// one tap, or none.
#pragma once

#include "kernels/resample.hpp"

namespace onnxkit {

/// `split` describes `x` around the axis.
void pick_nearest(const Resampling& resampling, AxisSplit split, DType dtype, const void* x,
                  void* y, ThreadPool& pool);

/// Along two neighbouring axes at once. `x` is `planes` times `height` rows of `width` pixels.
struct NearestPlanes {
  const Resampling &down, &across;
  int64_t planes, height, width, channels;
};

void pick_nearest(const NearestPlanes& sizes, DType dtype, const void* x, void* y,
                  ThreadPool& pool);

}  // namespace onnxkit
