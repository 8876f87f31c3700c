// The floating-point formats of 8 bits and fewer. Those of 16 are in halves.hpp.
#pragma once

#include <cstdint>
#include <span>

#include "onnxkit/tensor.hpp"

namespace onnxkit {

/// How a value becomes a power of two, the only thing that Float8E8M0 holds.
enum class PowerRounding : std::uint8_t { Up, Down, Nearest };

struct Narrowing {
  /// Whether an 8-bit float takes its largest value on overflow, rather than infinity or NaN.
  bool saturate = true;
  PowerRounding power_rounding = PowerRounding::Up;
};

/// The value of each bit pattern of a narrow float type, indexed by that pattern.
std::span<const float> narrow_float_values(DType dtype);

/// The bit pattern nearest to `value`, ties to even.
std::uint16_t encode_narrow_float(double value, DType dtype, Narrowing narrowing);

}  // namespace onnxkit
