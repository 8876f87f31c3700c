// Numbers that describe a tensor, and how far two are apart.
#pragma once

#include "core/dtype.hpp"
#include "core/tensor.hpp"
#include "onnxkit/report.hpp"
#include "verify/compare.hpp"

namespace onnxkit {

bool has_statistics(DType dtype);

struct Statistics {
  /// Of the finite elements; NaN if there are none.
  double min, max, mean;
  int64_t zeros = 0, nans = 0, infinities = 0;

  explicit Statistics(const Tensor& tensor);
};

/// Over the places where both are finite.
struct Deviation {
  double max_abs = 0;
  /// The largest expected magnitude.
  double scale = 0;
  double cosine = 1;
  /// Places where only the actual value is NaN or infinite.
  int64_t newly_non_finite = 0;

  /// The tensors have one shape and a numeric type.
  Deviation(const Tensor& actual, const Tensor& expected);
  double relative() const { return scale > 0 ? max_abs / scale : max_abs; }
};

/// Whether a Deviation can be taken.
bool are_comparable(const Value& actual, const Value& expected);

/// Fills in what was not given: room for the rounding of the value's type, or of `precision` if
/// that is coarser, at the value's magnitude.
Tolerance tolerance_for(const Value& expected, const Tolerances& given,
                        DType precision = DType::Float32);

}  // namespace onnxkit
