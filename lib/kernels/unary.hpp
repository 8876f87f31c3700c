// Functions of one float, which run alone, in a formula, or at the end of another kernel.
#pragma once

#include <cstdint>
#include <limits>

#include "core/integer.hpp"

namespace onnxkit {

struct Unary {
  enum Kind : std::uint8_t {
    /// Into [alpha, beta]. With the default bounds it changes nothing.
    Clamp,
    Sigmoid,
    Tanh,
    Silu,
    Gelu,
    GeluTanh,
    HardSigmoid,
    HardSwish,
    LeakyRelu,
    /// beta times ONNX's Elu, which makes it Selu.
    Elu,
    Softplus,
    Mish,
    Sin,
    Cos,
    Exp,
    Erf,
    Sqrt,
    Neg,
    Abs,
    Square,
    Cube,
    Reciprocal,
    Log,
    Log1p,
    Expm1,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    Celu,
    /// To the power of alpha, which is finite.
    Power,
  };

  Kind kind = Clamp;
  float alpha = -std::numeric_limits<float>::infinity();
  float beta = std::numeric_limits<float>::infinity();

  /// A clamp is cheap enough for kernels to apply in their registers. This is it, or the identity.
  Unary clamping() const { return kind == Clamp ? *this : Unary{}; }

  /// Maps `rows` rows that lie `step` apart in both `x` and `y`, which may be the same.
  void apply(const float* x, float* y, int64_t length, int64_t rows = 1, int64_t step = 0) const;

  bool operator==(const Unary&) const = default;
};

}  // namespace onnxkit
