// The product of unsigned 8-bit activations and 8-bit weights. Its sums are exact.
#pragma once

#include <optional>

#include "core/tensor.hpp"
#include "kernels/quantise.hpp"

namespace onnxkit {

/// Beyond this depth, a sum of products of 255 by 255 might not fit 32 bits.
inline constexpr int64_t kMaxIntegerDepth = 1 << 15;

/// Weights as a file has them: a value is (code - zero) * scale, with one of each per column.
struct QuantisedMatrix {
  /// Signed or unsigned bytes, as [columns, depth].
  Tensor codes;
  std::vector<std::int32_t> zeros;
  std::vector<float> scales;
};

/// The same as the kernel wants it: signed, in the panels of integer_tiles.hpp.
struct IntegerPanels {
  int64_t depth = 0, columns = 0;
  Tensor codes;
  std::vector<float> scales;
  /// Empty if all are zero.
  std::vector<std::int32_t> zeros;
  /// Of each column's codes less its zero. Times the activations' zero, this is what that adds.
  std::vector<std::int32_t> sums;
};

IntegerPanels pack_integers(const QuantisedMatrix& matrix);

/// What becomes of a layer's sums: activation(sum * scales + bias + residual).
struct IntegerResult {
  /// Floats or, with a quantiser, codes.
  void* data;
  /// With one, the activation must be a clamp, and there is no residual.
  std::optional<Quantiser> quantiser{};
  /// One per column, or null.
  const float* bias = nullptr;
  /// Laid out like the result, or null.
  const float* residual = nullptr;
  Unary activation{};
  /// Whether the result is the bare sums, as int32.
  bool gives_sums = false;

  /// The same from an element on.
  IntegerResult from(int64_t element) const;
};

struct IntegerGemm {
  int64_t rows;
  const Code* a;
  /// Unless the depth is a multiple of 4, a step that reaches the next one spares a copy.
  int64_t a_step;
  Quantiser a_quantiser;
  const IntegerPanels* b;
  IntegerResult c;
  int64_t c_step;
  /// A further scale for each row of `a`, or null.
  const float* row_scales = nullptr;
};

void multiply(const IntegerGemm& given, ThreadPool& pool);

}  // namespace onnxkit
