// Functions of float64 whose library calls would cost far more than the memory that they read.
#pragma once

#include "core/integer.hpp"

namespace onnxkit {

enum class DoubleFunction : std::uint8_t { Exp, Log, Tanh, Sigmoid, Sin, Cos };

/// `y` may be `x`. Results are within a few units of the last place.
void apply_to_doubles(DoubleFunction function, const double* x, double* y, int64_t length);

/// A power of floats, through a logarithm in float64. The exponent is finite, and `y` may be `x`.
void raise_floats(const float* x, float exponent, float* y, int64_t length);

}  // namespace onnxkit
