// Plain loops that the compiler vectorises, for the many types that have no kernel by hand.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <tuple>

namespace onnxkit {

#ifdef __x86_64__
/// cap_simd lowers it.
inline bool may_use_avx2 = []() noexcept {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") != 0;
}();

template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Loop loop) {
  loop();
}
#endif

/// Compiles `loop` for AVX2 too. Such loops wait for memory, so wider vectors would gain little,
/// and without fused multiply-adds every processor gives the same bits. Capture by value: through a
/// reference, any store of a byte could change the loop's own bounds.
template <class Loop>
void vectorised(Loop loop) {
#ifdef __x86_64__
  if (may_use_avx2) return with_avx2(loop);
#endif
  loop();
}

/// For a `T` of `dispatch_width`: the compiler has vectors of integers, but none of arrays.
template <class T>
using BitsOf =
    std::tuple_element_t<std::countr_zero(sizeof(T)),
                         std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;

/// Combines `term(0)` to `term(count - 1)` in several lanes, since the compiler may not reorder
/// one chain of floats.
template <class Total, class Term, class Combine>
Total fold_in_lanes(std::int64_t count, Total neutral, Term term, Combine combine) {
  constexpr int kLanes = (sizeof(Total) == 8 ? 128 : 64) / sizeof(Total);
  Total total = neutral;
  std::int64_t i = 0;
  if (count >= kLanes) {
    std::array<Total, kLanes> lanes;
    lanes.fill(neutral);
    for (; i + kLanes <= count; i += kLanes) {
      // GCC would else merge two turns of this loop, and then leave them without vectors.
      __asm__ volatile("");
      // Unrolled, it would no longer look like a loop to vectorise.
#pragma GCC unroll 4
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], term(i + lane));
    }
#pragma GCC unroll 8
    for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 1
      for (int lane = 0; lane < half; ++lane)
        lanes[lane] = combine(lanes[lane], lanes[half + lane]);
    }
    total = lanes[0];
  }
  for (; i < count; ++i) total = combine(total, term(i));
  return total;
}

}  // namespace onnxkit
