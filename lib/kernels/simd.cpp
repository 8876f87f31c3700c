#include "kernels/simd.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/vectorised.hpp"

#if HWY_ARCH_X86
#include <xmmintrin.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

namespace onnxkit {

namespace {

/// All that the processor has. Highway leaves out what has been disabled, so it is asked once.
int64_t supported_targets() {
  static const int64_t targets = hwy::SupportedTargets();
  return targets;
}

Simd cap = Simd::Avx512;

}  // namespace

Simd best_simd() {
#if HWY_ARCH_ARM_A64
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) return Simd::DotProduct;
#endif
  if ((supported_targets() & HWY_AVX3) != 0) return Simd::Avx512;
  if ((supported_targets() & HWY_AVX2) != 0) return Simd::AvxVnni;
  return Simd::Portable;
}

void cap_simd(Simd level) {
  // Highway gives better targets lower bits.
  const int64_t best_allowed = level >= Simd::Avx2 ? HWY_AVX2 : HWY_SSE4;
  hwy::DisableTargets(level >= best_simd() ? 0 : best_allowed - 1);
  cap = level;
#if HWY_ARCH_X86_64
  may_use_avx2 = current_simd() >= Simd::Avx2;
#endif
}

Simd current_simd() { return std::min(cap, best_simd()); }

void cap_simd_from_environment() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char* given = std::getenv("ONNXKIT_SIMD");
    const std::string_view word = given != nullptr ? given : "";
    if (word.empty() || word == "avx512") return;
    constexpr auto kWords = std::to_array<std::pair<std::string_view, Simd>>(
        {{"portable", Simd::Portable}, {"avx2", Simd::Avx2}, {"avxvnni", Simd::AvxVnni}});
    const auto* const found =
        std::ranges::find(kWords, word, [](const auto& pair) { return pair.first; });
    require(found != kWords.end(),
            "ONNXKIT_SIMD is {}, but must be avx512, avxvnni, avx2 or portable", quote(word));
    cap_simd(found->second);
  });
}

#if HWY_ARCH_X86
bool multiplies_bfloat16() {
  return current_simd() == Simd::Avx512 && __builtin_cpu_supports("avx512bf16");
}

bool adds_beside_multiplying() { return current_simd() == Simd::Avx512 && __builtin_cpu_is("amd"); }

FlushDenormals::FlushDenormals() : before_(_mm_getcsr()) {
  constexpr unsigned kFlushResultsAndInputs = 0x8040;
  _mm_setcsr(before_ | kFlushResultsAndInputs);
}
FlushDenormals::~FlushDenormals() { _mm_setcsr(before_); }
#else
bool multiplies_bfloat16() { return false; }
bool adds_beside_multiplying() { return false; }

FlushDenormals::FlushDenormals() = default;
FlushDenormals::~FlushDenormals() = default;
#endif

}  // namespace onnxkit
