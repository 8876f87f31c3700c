// This is assembly because it has no register to spare. The compiler adds an eighth as many
// instructions again to move sums about, and loses the gain whenever another thread shares the
// core.
//
//     zmm0 to 19    the sums, four for each row      zmm28, 29   two elements of a
//     zmm20 to 27   two rows of b                    zmm30, 31   the two factors
#include "kernels/traded_terms.hpp"

#include "kernels/trade.hpp"

#ifdef __x86_64__
namespace onnxkit {
namespace {

template <int64_t Rows>
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes the sums.
[[gnu::target("avx512f")]] void sum_terms(const TradedTerms& terms, Lookahead& ahead, float* sums) {
  static_assert(kTradeGroup == 8 && (Rows == 4 || Rows == 5));
  const float* b = terms.b;
  const int64_t step = terms.panel_step * int64_t{sizeof(float)};
  // It counts up to 0 from the ends of the rows, which spares a comparison.
  int64_t k = -terms.depth;
  const auto end_of = [&](int64_t row) { return terms.a[std::min(row, Rows - 1)] + terms.depth; };
  const char* next = ahead.next;
  const char* const end = ahead.end;
  const int64_t stream_step = ahead.stream_step;
  const char* line = nullptr;
  // clang-format off
  __asm__ volatile(R"(
    .macro each_row action, arguments:vararg
      \action %[a0], 0, 1, 2, 3, \arguments
      \action %[a1], 4, 5, 6, 7, \arguments
      \action %[a2], 8, 9, 10, 11, \arguments
      \action %[a3], 12, 13, 14, 15, \arguments
      .if %c[rows] == 5
        \action %[a4], 16, 17, 18, 19, \arguments
      .endif
    .endm
    .macro load_row_of_b at, b0, b1, b2, b3
      vmovups 64*(\at)(%[b]), %%zmm\b0
      vmovups 64*(\at)(%[b],%[step]), %%zmm\b1
      vmovups 64*(\at)(%[b],%[step],2), %%zmm\b2
      vmovups 64*(\at)(%[b],%[three_steps]), %%zmm\b3
    .endm

    .macro one_term_of_row a, s0, s1, s2, s3, at
      vbroadcastss 4*\at(\a,%[k],4), %%zmm28
      vfmadd231ps %%zmm28, %%zmm20, %%zmm\s0
      vfmadd231ps %%zmm28, %%zmm21, %%zmm\s1
      vfmadd231ps %%zmm28, %%zmm22, %%zmm\s2
      vfmadd231ps %%zmm28, %%zmm23, %%zmm\s3
    .endm
    .macro one_term at
      load_row_of_b \at, 20, 21, 22, 23
      each_row one_term_of_row, \at
    .endm

    .macro two_terms_of_sum join, b0, b1, sum
      \join %%zmm\b1, %%zmm28, %%zmm30
      \join %%zmm29, %%zmm\b0, %%zmm31
      vfmadd231ps %%zmm30, %%zmm31, %%zmm\sum
    .endm
    .macro two_terms_of_row a, s0, s1, s2, s3, at, join
      vbroadcastss 4*\at(\a,%[k],4), %%zmm28
      vbroadcastss 4*\at+4(\a,%[k],4), %%zmm29
      two_terms_of_sum \join, 20, 24, \s0
      two_terms_of_sum \join, 21, 25, \s1
      two_terms_of_sum \join, 22, 26, \s2
      two_terms_of_sum \join, 23, 27, \s3
    .endm
    .macro two_terms at, join
      load_row_of_b \at, 20, 21, 22, 23
      load_row_of_b \at+1, 24, 25, 26, 27
      each_row two_terms_of_row, \at, \join
    .endm

    .irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19
      vpxord %%zmm\sum, %%zmm\sum, %%zmm\sum
    .endr
    .p2align 6
  1:
    cmp %[end], %[next]
    jae 2f
    mov %[next], %[line]
    .rept 3
      prefetcht1 (%[line])
      add %[stream_step], %[line]
    .endr
    prefetcht1 (%[line])
    add $64, %[next]
  2:
    two_terms 0, vaddps
    one_term 2
    one_term 3
    two_terms 4, vsubps
    one_term 6
    one_term 7
    add $8*64, %[b]
    add $8, %[k]
    jl 1b

    mov %[sums], %[line]
    .irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19
      .if \sum < 4 * %c[rows]
        vmovups %%zmm\sum, 64*\sum(%[line])
      .endif
    .endr
    .irp name, each_row, load_row_of_b, one_term_of_row, one_term, two_terms_of_sum, two_terms_of_row, two_terms
      .purgem \name
    .endr
  )"
  : [b] "+&r"(b), [k] "+&r"(k), [next] "+&r"(next), [line] "=&r"(line)
  : [a0] "r"(end_of(0)), [a1] "r"(end_of(1)), [a2] "r"(end_of(2)), [a3] "r"(end_of(3)),
    [a4] "r"(end_of(4)), [step] "r"(step), [three_steps] "r"(3 * step), [rows] "n"(Rows),
    [end] "m"(end), [stream_step] "m"(stream_step), [sums] "m"(sums)
  : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
    "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "xmm16", "xmm17", "xmm18", "xmm19",
    "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29",
    "xmm30", "xmm31");
  // clang-format on
  ahead.next = next;
}

}  // namespace

void sum_traded_terms(const TradedTerms& terms, Lookahead& ahead, float* sums) {
  (terms.rows == kTradedRows ? sum_terms<kTradedRows> : sum_terms<kTradedRows - 1>)(terms, ahead,
                                                                                    sums);
}

}  // namespace onnxkit
#endif
