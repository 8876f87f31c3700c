// This file is compiled for AVX2, so it must use no inline function that others share.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "formats/checksum.hpp"

namespace onnxkit {

std::uint64_t checksum_with_avx2(const char* data, std::size_t size, std::uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace onnxkit
