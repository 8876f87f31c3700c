#include "formats/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/vectorised.hpp"

namespace onnxkit {

std::uint64_t checksum_of(std::string_view bytes, std::uint64_t seed) {
#ifdef __x86_64__
  if (may_use_avx2) return checksum_with_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace onnxkit
