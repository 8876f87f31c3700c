// The innermost loop of a product that trades multiplications for additions.
#pragma once

#include <array>

#include "kernels/gemm_lookahead.hpp"

namespace onnxkit {

/// The sums, two rows of b, two elements of a and their two sums fill AVX-512's registers.
inline constexpr int64_t kTradedRows = 5;

/// A tile as wide as the widest. Its depth is a whole number of groups, and not 0.
struct TradedTerms {
  /// kTradedRows, or one less.
  int64_t rows;
  std::array<const float*, kTradedRows> a{};
  const float* b;
  /// Floats from one panel to the next.
  int64_t panel_step;
  int64_t depth;
};

/// Writes dense rows of sums, as yet without their corrections. Only for AVX-512.
void sum_traded_terms(const TradedTerms& terms, Lookahead& ahead, float* sums);

}  // namespace onnxkit
