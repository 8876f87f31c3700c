#include "kernels/block_tiles.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <cstring>

#include "core/memory.hpp"
#include "kernels/simd.hpp"
#include "kernels/with_constant.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace onnxkit {
namespace {

using Tile = BlockTile;

std::int32_t sum_of_column(const ActivationBlock& a, const std::uint8_t* b, int bits) {
  std::int32_t sum = 0;
  const std::int8_t* codes = a.codes.data();
  for (int group = 0; group < bits; ++group, b += Tile::kGroupBytes, codes += kScaleBlock / bits) {
    for (int i = 0; i < 4; ++i)
      sum += bits == 8 ? b[i] * codes[i] : (b[i] & 15) * codes[i] + (b[i] >> 4) * codes[4 + i];
  }
  return sum;
}

void multiply_portably(const Tile& tile) {
  std::fill_n(tile.sums, tile.rows * Tile::kColumns, 0.0F);
  for (int64_t block = 0; block < tile.blocks; ++block) {
    const std::uint8_t* b = tile.b + block * Tile::block_bytes(tile.bits);
    std::array<hwy::float16_t, Tile::kColumns> scales;
    hwy::CopyBytes<sizeof scales>(b + Tile::code_bytes(tile.bits), scales.data());
    for (int64_t column = 0; column < Tile::kColumns; ++column) {
      const float scale = hwy::F32FromF16(scales[column]);
      const int zero = tile.zeros != nullptr ? tile.zeros[block * Tile::kColumns + column] : 1;
      for (int64_t row = 0; row < tile.rows; ++row) {
        const ActivationBlock& a = tile.a[row * tile.blocks + block];
        const std::int32_t sum = sum_of_column(a, b + 4 * column, tile.bits) + zero * a.correction;
        tile.sums[row * Tile::kColumns + column] += static_cast<float>(sum) * (scale * a.scale);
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

template <class Vector>
const Vector* vector_at(const std::uint8_t* bytes) {
  return reinterpret_cast<const Vector*>(bytes);
}

template <int Bits>
void prefetch_block(const std::uint8_t* block) {
#pragma GCC unroll 17
  for (int64_t line = 0; line < Tile::block_bytes(Bits); line += kAlignment)
    __builtin_prefetch(block + line, 0, 2);
}

template <int Rows, int Bits, bool HasZeros>
[[gnu::target("avx512f,avx512bw,avx512vnni")]] void multiply_avx512(const Tile& tile) {
  const __m512i low_halves = _mm512_set1_epi8(15);
  const int64_t blocks = tile.blocks;
  __m512 totals[Rows][2] = {};
  for (int64_t block = 0; block < blocks; ++block) {
    const std::uint8_t* b = tile.b + block * Tile::block_bytes(Bits);
    const ActivationBlock* a = tile.a + block;
    prefetch_block<Bits>(b + tile.lookahead);
    __m512i sums[Rows][2];
#pragma GCC unroll 12
    for (int i = 0; i < 2 * Rows; ++i) {
      __m512i& sum = sums[i / 2][i % 2];
      sum = _mm512_set1_epi32(a[i / 2 * blocks].correction);
      if constexpr (HasZeros) {
        const auto* zeros = vector_at<__m128i>(tile.zeros + block * Tile::kColumns) + i % 2;
        // The correction fits 16 bits, and its upper half meets a zero.
        sum = _mm512_madd_epi16(sum, _mm512_cvtepu8_epi32(_mm_loadu_si128(zeros)));
      }
    }
#pragma GCC unroll 8
    for (int64_t step = 0; step < kScaleBlock / 4; ++step) {
      __m512i weights[2];
#pragma GCC unroll 2
      for (int panel = 0; panel < 2; ++panel) {
        const int64_t group = Bits == 8 ? step : step / 2;
        __m512i& codes = weights[panel];
        codes = _mm512_loadu_si512(vector_at<__m512i>(b + group * Tile::kGroupBytes) + panel);
        if constexpr (Bits == 4)
          codes = _mm512_and_si512(step % 2 == 0 ? codes : _mm512_srli_epi16(codes, 4), low_halves);
      }
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m512i codes = _mm512_set1_epi32(four_codes(a[row * blocks], 4 * step));
        sums[row][0] = _mm512_dpbusd_epi32(sums[row][0], weights[0], codes);
        sums[row][1] = _mm512_dpbusd_epi32(sums[row][1], weights[1], codes);
      }
    }
#pragma GCC unroll 2
    for (int panel = 0; panel < 2; ++panel) {
      const __m512 scales = _mm512_cvtph_ps(
          _mm256_loadu_si256(vector_at<__m256i>(b + Tile::code_bytes(Bits)) + panel));
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m512 scaled = _mm512_mul_ps(_mm512_cvtepi32_ps(sums[row][panel]), scales);
        totals[row][panel] =
            _mm512_fmadd_ps(scaled, _mm512_set1_ps(a[row * blocks].scale), totals[row][panel]);
      }
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
    _mm512_storeu_ps(tile.sums + row * Tile::kColumns, totals[row][0]);
    _mm512_storeu_ps(tile.sums + row * Tile::kColumns + kPanelWidth, totals[row][1]);
  }
}

/// Adds up four groups of 8 columns by their halves. Those products of 15 by 127 reach at most
/// 30,480 in each 16-bit lane, so vpmaddubsw is exact. In a whole byte the high half counts
/// 16-fold.
template <int Rows, int Bits>
[[gnu::target("avx2")]] void add_block(const std::uint8_t* b, const ActivationBlock* a,
                                       int64_t row_step, __m256i (&sums)[Rows]) {
  const __m256i low_halves = _mm256_set1_epi8(15);
#pragma GCC unroll 2
  for (int pass = 0; pass < Bits / 4; ++pass) {
    __m256i pairs[Rows] = {};
#pragma GCC unroll 2
    for (int64_t step = 0; step < kScaleBlock / 4; ++step) {
      const int64_t group = Bits == 8 ? step : step / 2;
      const bool is_high = (Bits == 8 ? pass : step % 2) == 1;
      const __m256i both = _mm256_loadu_si256(vector_at<__m256i>(b + group * Tile::kGroupBytes));
      const __m256i half =
          _mm256_and_si256(is_high ? _mm256_srli_epi16(both, 4) : both, low_halves);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m256i codes = _mm256_set1_epi32(four_codes(a[row * row_step], 4 * step));
        pairs[row] = _mm256_add_epi16(pairs[row], _mm256_maddubs_epi16(half, codes));
      }
    }
    const __m256i worth = _mm256_set1_epi16(pass == 0 ? 1 : 16);
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row)
      sums[row] = _mm256_add_epi32(sums[row], _mm256_madd_epi16(pairs[row], worth));
  }
}

template <int Rows, int Bits, bool HasZeros>
[[gnu::target("avx2,fma,f16c")]] void multiply_avx2(const Tile& tile) {
  const int64_t blocks = tile.blocks;
  std::fill_n(tile.sums, Rows * Tile::kColumns, 0.0F);
  for (int64_t block = 0; block < blocks; ++block) {
    const std::uint8_t* b = tile.b + block * Tile::block_bytes(Bits);
    const ActivationBlock* a = tile.a + block;
    prefetch_block<Bits>(b + tile.lookahead);
#pragma GCC unroll 1
    for (int64_t column = 0; column < Tile::kColumns; column += 8) {
      __m256i sums[Rows] = {};
      add_block<Rows, Bits>(b + 4 * column, a, blocks, sums);
      const __m256 scales = _mm256_cvtph_ps(
          _mm_loadu_si128(vector_at<__m128i>(b + Tile::code_bytes(Bits) + 2 * column)));
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        __m256i correction = _mm256_set1_epi32(a[row * blocks].correction);
        if constexpr (HasZeros) {
          const auto* zeros = vector_at<__m128i>(tile.zeros + block * Tile::kColumns + column);
          correction = _mm256_madd_epi16(correction, _mm256_cvtepu8_epi32(_mm_loadl_epi64(zeros)));
        }
        const __m256 scaled =
            _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_add_epi32(sums[row], correction)), scales);
        float* total = tile.sums + row * Tile::kColumns + column;
        _mm256_storeu_ps(total, _mm256_fmadd_ps(scaled, _mm256_set1_ps(a[row * blocks].scale),
                                                _mm256_loadu_ps(total)));
      }
    }
  }
}

// NOLINTEND(modernize-avoid-c-arrays, portability-simd-intrinsics)

template <Simd Level>
void multiply_with(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() {
    const auto run = [&]<int Bits, bool HasZeros>() {
      if constexpr (Level == Simd::Avx512) return multiply_avx512<Rows, Bits, HasZeros>(tile);
      if constexpr (Level == Simd::Avx2) return multiply_avx2<Rows, Bits, HasZeros>(tile);
    };
    with_constant<2>(tile.bits / 4, [&]<int Halves>() {
      if (tile.zeros != nullptr) return run.template operator()<4 * Halves, true>();
      run.template operator()<4 * Halves, false>();
    });
  });
}
#elif defined(__aarch64__)
int8x16_t four_codes(const std::int8_t* codes) {
  std::int32_t four = 0;
  hwy::CopyBytes<sizeof four>(codes, &four);
  return vreinterpretq_s8_s32(vdupq_n_s32(four));
}

/// A block's sums for four columns. sdot takes signed bytes, so whole ones go in by halves too.
[[gnu::target("+dotprod")]] int32x4_t sums_of_columns(const ActivationBlock& a,
                                                      const std::uint8_t* b, int bits) {
  int32x4_t low = vdupq_n_s32(0);
  int32x4_t high = low;
  const std::int8_t* codes = a.codes.data();
  for (int group = 0; group < bits; ++group, b += Tile::kGroupBytes, codes += kScaleBlock / bits) {
    const uint8x16_t both = vld1q_u8(b);
    low = vdotq_s32(low, vreinterpretq_s8_u8(vandq_u8(both, vdupq_n_u8(15))), four_codes(codes));
    high = vdotq_s32(high, vreinterpretq_s8_u8(vshrq_n_u8(both, 4)),
                     four_codes(bits == 8 ? codes : codes + 4));
  }
  return vmlaq_n_s32(low, high, bits == 8 ? 16 : 1);
}

[[gnu::target("+dotprod")]] void multiply_by_dots(const Tile& tile) {
  std::fill_n(tile.sums, tile.rows * Tile::kColumns, 0.0F);
  for (int64_t block = 0; block < tile.blocks; ++block) {
    const std::uint8_t* b = tile.b + block * Tile::block_bytes(tile.bits);
    for (int64_t column = 0; column < Tile::kColumns; column += 4) {
      const float32x4_t scales =
          vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(b + Tile::code_bytes(tile.bits) + 2 * column)));
      std::array<std::int32_t, 4> zeros = {1, 1, 1, 1};
      if (tile.zeros != nullptr)
        std::copy_n(tile.zeros + block * Tile::kColumns + column, 4, zeros.begin());
      for (int64_t row = 0; row < tile.rows; ++row) {
        const ActivationBlock& a = tile.a[row * tile.blocks + block];
        const int32x4_t sums = vmlaq_n_s32(sums_of_columns(a, b + 4 * column, tile.bits),
                                           vld1q_s32(zeros.data()), a.correction);
        float* total = tile.sums + row * Tile::kColumns + column;
        vst1q_f32(total,
                  vfmaq_f32(vld1q_f32(total), vcvtq_f32_s32(sums), vmulq_n_f32(scales, a.scale)));
      }
    }
  }
}
#endif

}  // namespace

BlockKernel block_tile_kernel() {
#ifdef __x86_64__
  if (current_simd() >= Simd::Avx512 && __builtin_cpu_supports("avx512vnni"))
    return multiply_with<Simd::Avx512>;
  if (current_simd() >= Simd::Avx2) return multiply_with<Simd::Avx2>;
#elif defined(__aarch64__)
  if (current_simd() >= Simd::DotProduct) return multiply_by_dots;
#endif
  return multiply_portably;
}

}  // namespace onnxkit
