// Highway has no exact equivalent of these instructions on every target, so they are used directly.
#include "kernels/integer_tiles.hpp"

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

using Tile = IntegerTile;

void multiply_portably(const Tile& tile) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const std::int8_t* b = tile.b;
    for (int64_t panel = 0; panel < tile.panels; ++panel) {
      std::array<std::int32_t, kPanelWidth> sums{};
      const Code* a = tile.a + row * tile.a_step;
      for (int64_t group = 0; group < tile.groups; ++group, a += kGroupDepth) {
        for (std::int32_t& sum : sums) {
          for (int64_t k = 0; k < kGroupDepth; ++k) sum += a[k] * *b++;
        }
      }
      std::memcpy(tile.sums + row * Tile::kColumns + panel * kPanelWidth, sums.data(), sizeof sums);
    }
  }
}

int four_codes(const Tile& tile, int64_t row, int64_t group) {
  int codes = 0;
  std::memcpy(&codes, tile.a + row * tile.a_step + group * kGroupDepth, sizeof codes);
  return codes;
}

#ifdef __x86_64__
// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment.

void prefetch(const Tile& tile, int64_t group) {
  __builtin_prefetch(tile.ahead + group * tile.ahead_step, 0, 2);
}

template <int Rows, int Panels>
[[gnu::target("avx512f,avx512vnni")]] void multiply_avx512(const Tile& tile) {
  __m512i sums[Rows][Panels] = {};
  const int64_t groups = tile.groups;
  for (int64_t group = 0; group < groups; ++group) {
    prefetch(tile, group);
    __m512i weights[Panels];
#pragma GCC unroll 4
    for (int panel = 0; panel < Panels; ++panel)
      weights[panel] = _mm512_loadu_si512(tile.b + (panel * groups + group) * kGroupBytes);
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
      const __m512i codes = _mm512_set1_epi32(four_codes(tile, row, group));
#pragma GCC unroll 4
      for (int panel = 0; panel < Panels; ++panel)
        sums[row][panel] = _mm512_dpbusd_epi32(sums[row][panel], codes, weights[panel]);
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int panel = 0; panel < Panels; ++panel)
      _mm512_storeu_si512(tile.sums + row * Tile::kColumns + panel * kPanelWidth, sums[row][panel]);
  }
}

/// With 16 registers, a pass takes one panel, as two halves.
[[gnu::target("avx2")]] __m256i load_half(const Tile& tile, int64_t panel, int64_t group,
                                          int half) {
  const std::int8_t* weights = tile.b + (panel * tile.groups + group) * kGroupBytes;
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(weights) + half);
}

__m256i* half_of_sums(const Tile& tile, int64_t row, int64_t panel, int half) {
  return reinterpret_cast<__m256i*>(tile.sums + row * Tile::kColumns + panel * kPanelWidth) + half;
}

template <int Rows>
[[gnu::target("avx2,avxvnni")]] void multiply_avx_vnni(const Tile& tile) {
  for (int64_t panel = 0; panel < tile.panels; ++panel) {
    __m256i sums[Rows][2] = {};
    for (int64_t group = 0; group < tile.groups; ++group) {
      if (panel == 0) prefetch(tile, group);
      const __m256i left = load_half(tile, panel, group, 0);
      const __m256i right = load_half(tile, panel, group, 1);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m256i codes = _mm256_set1_epi32(four_codes(tile, row, group));
        sums[row][0] = _mm256_dpbusd_avx_epi32(sums[row][0], codes, left);
        sums[row][1] = _mm256_dpbusd_avx_epi32(sums[row][1], codes, right);
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
      _mm256_storeu_si256(half_of_sums(tile, row, panel, 0), sums[row][0]);
      _mm256_storeu_si256(half_of_sums(tile, row, panel, 1), sums[row][1]);
    }
  }
}

/// vpmaddubsw would saturate where two large products meet, so AVX2 multiplies in 16 bits. These
/// are a stretch of a tile's activations: of each group the even bytes, and the odd ones.
struct WideCodes {
  /// So many stay in the first-level cache beside the weights.
  static constexpr int64_t kGroups = 256;

  int64_t first, count;
  alignas(kAlignment) std::int32_t pairs[Tile::kRows][2][kGroups];
};

[[gnu::target("avx2")]] void widen(const Tile& tile, WideCodes& wide) {
  for (int64_t i = 0; i < wide.count; i += 8) {
    const __m256i is_there = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(wide.count - i)),
                                                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Code* start = tile.a + row * tile.a_step + (wide.first + i) * kGroupDepth;
      const __m256i codes = _mm256_maskload_epi32(reinterpret_cast<const int*>(start), is_there);
      _mm256_store_si256(reinterpret_cast<__m256i*>(&wide.pairs[row][0][i]),
                         _mm256_and_si256(codes, _mm256_set1_epi16(0xff)));
      _mm256_store_si256(reinterpret_cast<__m256i*>(&wide.pairs[row][1][i]),
                         _mm256_srli_epi16(codes, 8));
    }
  }
}

template <int Rows>
[[gnu::target("avx2")]] void add_stretch(const Tile& tile, const WideCodes& a, int64_t panel) {
  __m256i sums[Rows][2] = {};
  for (int64_t i = 0; i < a.count; ++i) {
    if (panel == 0) prefetch(tile, a.first + i);
#pragma GCC unroll 2
    for (int odd = 0; odd < 2; ++odd) {
      __m256i weights[2];
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const __m256i both = load_half(tile, panel, a.first + i, half);
        weights[half] = _mm256_srai_epi16(odd == 1 ? both : _mm256_slli_epi16(both, 8), 8);
      }
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const __m256i codes = _mm256_set1_epi32(a.pairs[row][odd][i]);
        sums[row][0] = _mm256_add_epi32(sums[row][0], _mm256_madd_epi16(codes, weights[0]));
        sums[row][1] = _mm256_add_epi32(sums[row][1], _mm256_madd_epi16(codes, weights[1]));
        // All 16 registers are in use, and any other order of this work would spill some.
        asm volatile("" : "+x"(sums[row][0]), "+x"(sums[row][1]) : : "memory");
      }
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Rows; ++i) {
    __m256i* total = half_of_sums(tile, i / 2, panel, i % 2);
    const __m256i sum = sums[i / 2][i % 2];
    _mm256_storeu_si256(total,
                        a.first > 0 ? _mm256_add_epi32(sum, _mm256_loadu_si256(total)) : sum);
  }
}

template <int Rows>
[[gnu::target("avx2")]] void multiply_avx2(const Tile& given) {
  const Tile tile = given;
  WideCodes a;
  for (a.first = 0; a.first < tile.groups; a.first += a.count) {
    a.count = std::min(WideCodes::kGroups, tile.groups - a.first);
    widen(tile, a);
    for (int64_t panel = 0; panel < tile.panels; ++panel) add_stretch<Rows>(tile, a, panel);
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

void with_avx512(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() {
    with_constant<Tile::kPanels>(tile.panels,
                                 [&]<int Panels>() { multiply_avx512<Rows, Panels>(tile); });
  });
}

void with_avx_vnni(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() { multiply_avx_vnni<Rows>(tile); });
}

void with_avx2(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() { multiply_avx2<Rows>(tile); });
}
#elif defined(__aarch64__)
/// sdot takes signed bytes on both sides. So each code is lowered by 128, and one more row, of
/// zeros, measures what that takes from every sum.
template <int Rows>
[[gnu::target("+dotprod")]] void multiply_by_dots(const Tile& tile) {
  const int8x16_t offset = vdupq_n_s8(-128);
  // Seven rows of half a panel leave registers for the operands.
  for (int64_t half = 0; half < 2 * tile.panels; ++half) {
    const std::int8_t* b = tile.b + half / 2 * tile.groups * kGroupBytes + half % 2 * 32;
    int32x4_t sums[Rows + 1][2] = {};
    for (int64_t group = 0; group < tile.groups; ++group, b += kGroupBytes) {
      for (int row = 0; row <= Rows; ++row) {
        const int four = row < Rows ? four_codes(tile, row, group) : 0;
        const int8x16_t codes = veorq_s8(vreinterpretq_s8_s32(vdupq_n_s32(four)), offset);
        for (int i = 0; i < 2; ++i)
          sums[row][i] = vdotq_s32(sums[row][i], vld1q_s8(b + 16 * i), codes);
      }
    }
    for (int row = 0; row < Rows; ++row) {
      for (int i = 0; i < 2; ++i)
        vst1q_s32(tile.sums + row * Tile::kColumns + 8 * half + 4 * i,
                  vsubq_s32(sums[row][i], sums[Rows][i]));
    }
  }
}

void with_dots(const Tile& tile) {
  with_constant<Tile::kRows>(tile.rows, [&]<int Rows>() { multiply_by_dots<Rows>(tile); });
}
#endif

}  // namespace

TileKernel integer_tile_kernel() {
#ifdef __x86_64__
  // Highway, as it is configured, does not tell processors with VNNI apart.
  const Simd level = current_simd();
  if (level >= Simd::Avx512 && __builtin_cpu_supports("avx512vnni")) return with_avx512;
  if (level >= Simd::AvxVnni && __builtin_cpu_supports("avxvnni")) return with_avx_vnni;
  if (level >= Simd::Avx2) return with_avx2;
#elif defined(__aarch64__)
  if (current_simd() >= Simd::DotProduct) return with_dots;
#endif
  return multiply_portably;
}

}  // namespace onnxkit
