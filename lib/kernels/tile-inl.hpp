// A tile of a float32 product, whose sums stay in the registers.
#if defined(ONNXKIT_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_TILE_INL
#undef ONNXKIT_TILE_INL
#else
#define ONNXKIT_TILE_INL
#endif

#include "kernels/hidden.hpp"
#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

/// A tile's sums, a row of b and one element of a fill the registers: 32 with AVX-512, else 16.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = kLanes == 16 ? 4 : 2;

template <size_t Rows, size_t Vectors>
using Sums = std::array<std::array<Vector, Vectors>, Rows>;

/// Calls `visit(sum, column)`.
template <size_t Rows, size_t Vectors, class Visit>
HWY_INLINE void for_each_sum(Sums<Rows, Vectors>& sums, const Visit& visit) {
#pragma GCC unroll 24
  for (int64_t i = 0; i < int64_t{Rows * Vectors}; ++i)
    visit(sums[i / Vectors][i % Vectors], i % int64_t{Vectors} * kLanes);
}

/// The same with each sum's place in a matrix, whose rows are `step` apart.
template <size_t Rows, size_t Vectors, class T, class Visit>
HWY_INLINE void for_each_place(Sums<Rows, Vectors>& sums, T* row, int64_t step,
                               const Visit& visit) {
#pragma GCC unroll 6
  for (int64_t r = 0; r < int64_t{Rows}; ++r, row = hidden(row + step)) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < int64_t{Vectors}; ++v) visit(sums[r][v], v * kLanes, row + v * kLanes);
  }
}

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
