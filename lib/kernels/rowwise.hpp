// Kernels that need a whole row of float32 at once. Input and output may be the same.
#pragma once

#include "core/integer.hpp"

namespace onnxkit {

/// y = exp(factor (x - max(x))) for a positive factor: the softmax times the sum that it returns.
float exponentiate_row(const float* x, float* y, int64_t length, float factor = 1);

void log_softmax_row(const float* x, float* y, int64_t length);

void scale_row(float* y, int64_t length, float factor);

enum class Fold : std::uint8_t { Sum, Mean, Max, Min };

/// One result for each row, which is not empty. A NaN in the row gives NaN.
void fold_rows(Fold kind, const float* x, int64_t rows, int64_t length, float* y);

struct RowNorm {
  /// One per element or, unless `per_element`, one for the row. The bias may be null.
  const float* scale;
  const float* bias;
  float epsilon;
  /// False for the root-mean-square norm.
  bool centres = true;
  bool per_element = true;
};

void normalise_rows(const RowNorm& norm, const float* x, float* y, int64_t rows, int64_t length);

}  // namespace onnxkit
