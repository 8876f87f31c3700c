// Quotients of integers, for Div and Mod.
#pragma once

#include <concepts>

#include "ops/elementwise.hpp"

namespace onnxkit {

/// Looks at all of the second input first, so that the loop which divides has no way out.
template <std::integral T>
void refuse_zero_divisors(const Call& call) {
  if (call.out().size() == 0) return;
  const T* divisors = raw<T>(call.in(1));
  split_elements(call, call.in(1).size(), [&](int64_t first, int64_t last) {
    vectorised([=] {
      unsigned zeros = 0;
      for (int64_t i = first; i < last; ++i) zeros |= divisors[i] == 0 ? 1 : 0;
      require(zeros == 0, "an integer is divided by zero");
    });
  });
}

/// Rounds towards zero. `b` is not zero.
template <std::integral T>
T quotient(T a, T b) {
  // The lowest integer over -1 wraps around, where the processor would trap.
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0 - a;
  // Only floats divide in vectors. With 21 bits to spare, none is rounded up to a whole number.
  if constexpr (sizeof(T) <= 4) {
    return static_cast<T>(static_cast<double>(a) / static_cast<double>(b));
  } else {
    return a / b;
  }
}

}  // namespace onnxkit
