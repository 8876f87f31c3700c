// Which instruction set the kernels use.
#pragma once

#include <cstdint>

namespace onnxkit {

/// AvxVnni differs from Avx2 in integer products only, and so does Arm's DotProduct from Portable.
enum class Simd : std::uint8_t { Portable, DotProduct, Avx2, AvxVnni, Avx512 };

/// To run at its full speed, memory needs this much asked of it at once.
inline constexpr std::int64_t kBytesInFlight = 2048;

/// The widest that this processor has.
Simd best_simd();

/// Keeps the kernels to `level` at most. Not to be called while one runs.
void cap_simd(Simd level);

/// The widest within that cap. A kernel that needs VNNI must still ask whether the processor has
/// it.
Simd current_simd();

/// Whether the processor multiplies bfloat16, within that cap.
bool multiplies_bfloat16();

/// Whether it has AVX-512 within that cap, and adds floats in other units than it multiplies them.
bool adds_beside_multiplying();

/// Applies ONNXKIT_SIMD, once. Refuses a value that it does not know.
void cap_simd_from_environment();

/// While it lives, this thread takes denormal numbers as zero. They are a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  [[maybe_unused]] unsigned before_ = 0;
};

}  // namespace onnxkit
