#include "kernels/pairs.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "kernels/encoding.hpp"
#include "kernels/scratch.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace onnxkit {

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics): Highway, as it is configured, has no such target.
namespace {

/// 32 values, in order.
[[gnu::target("avx512bf16,avx512bw")]] __m512i rounded(__m512 first, __m512 second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

/// Interleaves each even row of a panel with the next.
[[gnu::target("avx512bf16,avx512bw")]] void pair_rows(const float* x, int64_t rows, float* words) {
  const __m512i in_turn =
      _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22, 6,
                       21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  for (; rows > 0; rows -= 2, x += 2 * kPanelWidth, words += kPanelWidth) {
    const __m512 odd = rows > 1 ? _mm512_loadu_ps(x + kPanelWidth) : _mm512_setzero_ps();
    _mm512_storeu_si512(words, _mm512_permutexvar_epi16(in_turn, rounded(_mm512_loadu_ps(x), odd)));
  }
}

}  // namespace

[[gnu::target("avx512bf16,avx512bw")]] void round_rows(const float* x, int64_t length, int64_t rows,
                                                       int64_t step, float* words) {
  const int64_t rest = length % 32;
  const std::uint32_t values_left = (1U << rest) - 1;
  const std::uint32_t words_left = (1U << pairs_for(rest)) - 1;
  for (; rows > 0; --rows, x += step, words += pairs_for(length)) {
    int64_t i = 0;
    for (; i + 32 <= length; i += 32)
      _mm512_storeu_si512(words + i / 2,
                          rounded(_mm512_loadu_ps(x + i), _mm512_loadu_ps(x + i + 16)));
    if (rest == 0) continue;
    _mm512_mask_storeu_epi32(words + i / 2, words_left,
                             rounded(_mm512_maskz_loadu_ps(values_left, x + i),
                                     _mm512_maskz_loadu_ps(values_left >> 16, x + i + 16)));
  }
}
// NOLINTEND(portability-simd-intrinsics)
#else
void round_rows(const float*, int64_t, int64_t, int64_t, float*) {
  throw Error("this processor does not multiply bfloat16");
}

static void pair_rows(const float* x, int64_t rows, float* words) {
  round_rows(x, kPanelWidth, rows, kPanelWidth, words);
}
#endif

PanelView pair_into(const PanelView& panels, float* memory) {
  std::array<float, kScaleBlock * kPanelWidth> wide;
  float* words = memory;
  for (int64_t panel = 0; panel < panels.panels(); ++panel) {
    for (int64_t row = 0; row < panels.depth; row += kScaleBlock) {
      const int64_t count = std::min(kScaleBlock, panels.depth - row);
      const bool is_wide = panels.encoding == Encoding::Float32;
      if (!is_wide) widen(panels, panel, row, count, wide.data());
      pair_rows(is_wide ? reinterpret_cast<const float*>(panels.at(panel, row)) : wide.data(),
                count, words);
      words += pairs_for(count) * kPanelWidth;
    }
  }
  return {.data = memory,
          .depth = panels.depth,
          .columns = panels.columns,
          .encoding = Encoding::Pairs};
}

Panels paired(const PanelView& panels) {
  const std::shared_ptr<void> memory = allocate(as_words(panels).byte_size());
  return {pair_into(panels, static_cast<float*>(memory.get())), memory};
}

Gemm in_words(const Gemm& gemm, int64_t first, int64_t last, ThreadPool& pool) {
  thread_local Scratch scratch;
  Gemm part = gemm.rows_between(first, last);
  part.b = as_words(gemm.b);
  part.a_step = part.b.depth;
  part.in_pairs = true;
  float* words = scratch.floats(part.rows * part.a_step);
  pool.split(part.rows, gemm.b.depth, [&](int64_t from, int64_t to) {
    round_rows(part.a + from * gemm.a_step, gemm.b.depth, to - from, gemm.a_step,
               words + from * part.a_step);
  });
  part.a = words;
  return part;
}

}  // namespace onnxkit
