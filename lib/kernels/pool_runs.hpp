// One tap of a pooling whose channels are planes, for rows too short for the compiler's loops.
#pragma once

#include <cstdint>

namespace onnxkit {

/// Rows of `count` windows. Their results are neighbours, and their taps lie `stride` apart.
struct PoolRuns {
  std::int64_t rows, x_step, y_step;
  std::int64_t count, stride;
};

/// Each combines y with x, for a stride of 1 or 2. A maximum is NaN if either is.
void raise_to(const PoolRuns& runs, const float* x, float* y);
void add_to(const PoolRuns& runs, const float* x, float* y);

}  // namespace onnxkit
