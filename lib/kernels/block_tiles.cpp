#include "kernels/block_tiles.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/simd.hpp"
#include "kernels/with_constant.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace onnxkit {
namespace {

using Tile = BlockTile;
constexpr int kGroups = 4;

std::int32_t sum_of_column(const ActivationBlock& a, const WeightBlock& b, int64_t column) {
  std::int32_t sum = b.zeros[column] * a.negated_sum;
  for (int64_t group = 0; group < kGroups; ++group) {
    for (int64_t i = 0; i < 4; ++i) {
      const int both = b.codes[(group * kPanelWidth + column) * 4 + i];
      sum += (both & 15) * a.codes[8 * group + i] + (both >> 4) * a.codes[8 * group + 4 + i];
    }
  }
  return sum;
}

void multiply_portably(const Tile& tile) {
  std::fill_n(tile.sums, tile.rows * Tile::kColumns, 0.0F);
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t panel = 0; panel < Tile::kPanels; ++panel) {
      float* sums = tile.sums + row * Tile::kColumns + panel * kPanelWidth;
      for (int64_t block = 0; block < tile.blocks; ++block) {
        const ActivationBlock& a = tile.a[row * tile.blocks + block];
        const WeightBlock& b = tile.b[panel * tile.blocks + block];
        for (int64_t column = 0; column < kPanelWidth; ++column)
          sums[column] +=
              static_cast<float>(sum_of_column(a, b, column)) * a.scale * b.scales[column];
      }
    }
  }
}

#ifdef __x86_64__
// NOLINTBEGIN(modernize-avoid-c-arrays, portability-simd-intrinsics): std::array drops a vector
// type's alignment.

int four_codes(const ActivationBlock& block, int64_t first) {
  int codes = 0;
  std::memcpy(&codes, &block.codes[first], sizeof codes);
  return codes;
}

template <int Rows>
[[gnu::target("avx512f,avx512bw,avx512vnni")]] void multiply_avx512(const Tile& tile) {
  const __m512i low_halves = _mm512_set1_epi8(15);
  const int64_t blocks = tile.blocks;
  __m512 totals[Rows][2] = {};
  for (int64_t block = 0; block < blocks; ++block) {
    const WeightBlock* b[2] = {tile.b + block, tile.b + blocks + block};
    const ActivationBlock* a = tile.a + block;
    __m512i sums[Rows][2];
#pragma GCC unroll 2
    for (int panel = 0; panel < 2; ++panel) {
      const __m512i zeros = _mm512_cvtepu8_epi32(
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(b[panel]->zeros.data())));
      // The sum fits 16 bits, and its upper half meets a zero.
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row)
        sums[row][panel] = _mm512_madd_epi16(zeros, _mm512_set1_epi32(a[row * blocks].negated_sum));
    }
#pragma GCC unroll 8
    for (int64_t half = 0; half < int64_t{2} * kGroups; ++half) {
      __m512i weights[2];
#pragma GCC unroll 2
      for (int panel = 0; panel < 2; ++panel) {
        const __m512i both = _mm512_loadu_si512(&b[panel]->codes[half / 2 * 4 * kPanelWidth]);
        weights[panel] =
            _mm512_and_si512(half % 2 == 0 ? both : _mm512_srli_epi16(both, 4), low_halves);
      }
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m512i codes = _mm512_set1_epi32(four_codes(a[row * blocks], 4 * half));
        sums[row][0] = _mm512_dpbusd_epi32(sums[row][0], weights[0], codes);
        sums[row][1] = _mm512_dpbusd_epi32(sums[row][1], weights[1], codes);
      }
    }
#pragma GCC unroll 2
    for (int panel = 0; panel < 2; ++panel) {
      const __m512 scales = _mm512_loadu_ps(b[panel]->scales.data());
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m512 scale = _mm512_mul_ps(scales, _mm512_set1_ps(a[row * blocks].scale));
        totals[row][panel] =
            _mm512_fmadd_ps(_mm512_cvtepi32_ps(sums[row][panel]), scale, totals[row][panel]);
      }
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
    _mm512_storeu_ps(tile.sums + row * Tile::kColumns, totals[row][0]);
    _mm512_storeu_ps(tile.sums + row * Tile::kColumns + kPanelWidth, totals[row][1]);
  }
}

/// Takes 8 columns at a time. A block's products of 15 by 127 add up to at most 30,480 in each
/// 16-bit lane, so here vpmaddubsw is exact, and one widening a block is enough.
template <int Rows>
[[gnu::target("avx2,fma")]] void multiply_avx2(const Tile& tile) {
  const __m256i low_halves = _mm256_set1_epi8(15);
  const int64_t blocks = tile.blocks;
  for (int64_t column = 0; column < Tile::kColumns; column += 8) {
    const int64_t lane = column % kPanelWidth;
    __m256 totals[Rows] = {};
    for (int64_t block = 0; block < blocks; ++block) {
      const WeightBlock& b = tile.b[column / kPanelWidth * blocks + block];
      const ActivationBlock* a = tile.a + block;
      __m256i pairs[Rows] = {};
#pragma GCC unroll 1
      for (int64_t group = 0; group < kGroups; ++group) {
        const __m256i both = _mm256_loadu_si256(
            reinterpret_cast<const __m256i*>(&b.codes[(group * kPanelWidth + lane) * 4]));
        const __m256i low = _mm256_and_si256(both, low_halves);
        const __m256i high = _mm256_and_si256(_mm256_srli_epi16(both, 4), low_halves);
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
          const __m256i first = _mm256_set1_epi32(four_codes(a[row * blocks], 8 * group));
          const __m256i second = _mm256_set1_epi32(four_codes(a[row * blocks], 8 * group + 4));
          pairs[row] = _mm256_add_epi16(pairs[row], _mm256_maddubs_epi16(low, first));
          pairs[row] = _mm256_add_epi16(pairs[row], _mm256_maddubs_epi16(high, second));
        }
      }
      const __m256i zeros =
          _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(&b.zeros[lane])));
      const __m256 scales = _mm256_loadu_ps(&b.scales[lane]);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m256i sum = _mm256_add_epi32(
            _mm256_madd_epi16(pairs[row], _mm256_set1_epi16(1)),
            _mm256_madd_epi16(zeros, _mm256_set1_epi32(a[row * blocks].negated_sum)));
        const __m256 scale = _mm256_mul_ps(scales, _mm256_set1_ps(a[row * blocks].scale));
        totals[row] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), scale, totals[row]);
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row)
      _mm256_storeu_ps(tile.sums + row * Tile::kColumns + column, totals[row]);
  }
}

// NOLINTEND(modernize-avoid-c-arrays, portability-simd-intrinsics)

void with_avx512(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() { multiply_avx512<Rows>(tile); });
}

void with_avx2(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() { multiply_avx2<Rows>(tile); });
}
#endif

}  // namespace

BlockKernel block_tile_kernel() {
#ifdef __x86_64__
  if (current_simd() >= Simd::Avx512 && __builtin_cpu_supports("avx512vnni")) return with_avx512;
  if (current_simd() >= Simd::Avx2) return with_avx2;
#endif
  return multiply_portably;
}

}  // namespace onnxkit
