// Activations as unsigned bytes, and the element-wise work on them.
#pragma once

#include <array>

#include "core/tensor.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

using Code = std::uint8_t;

/// A value is (code - zero) * scale.
struct Quantiser {
  float scale = 1;
  std::int32_t zero = 0;
  bool operator==(const Quantiser&) const = default;
};

/// Rounds half to even, and saturates.
void quantise(const float* x, Code* y, int64_t count, Quantiser to, ThreadPool& pool);
void dequantise(const Code* x, float* y, int64_t count, Quantiser from, ThreadPool& pool);

/// The quantiser whose codes just span the values and zero, as DynamicQuantizeLinear defines it.
Quantiser fitting_quantiser(const float* x, int64_t count, ThreadPool& pool);

/// Gives each row of s = (x - centre) * gain its own step, with which no value is clipped:
/// the largest of max(s) * above, min(s) * below and `least`.
struct RowQuantiser {
  /// One for each column, or null.
  const float *centre = nullptr, *gain = nullptr;
  float above, below, least;
  std::int32_t zero;
};
/// A row with a NaN gets that as its step.
void quantise_rows(const RowQuantiser& how, const Tensor& x, Code* y, float* steps,
                   ThreadPool& pool);

/// A sum or a product.
struct CodeArithmetic {
  bool multiplies;
  Quantiser left, right, result;
  /// A clamp.
  Unary activation{};
};
/// The inputs are broadcast to `y`, which may be either of them.
void combine(const CodeArithmetic& arithmetic, const Tensor& a, const Tensor& b, Tensor& y,
             ThreadPool& pool);

/// What a function makes of each code.
using CodeTable = std::array<Code, 256>;
void look_up(const CodeTable& table, const Code* x, Code* y, int64_t count, ThreadPool& pool);

}  // namespace onnxkit
