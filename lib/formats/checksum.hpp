// XXH3 of 64 bits, which guards each part of a .okm file.
#pragma once

#include <cstdint>
#include <string_view>

namespace onnxkit {

std::uint64_t checksum_of(std::string_view bytes, std::uint64_t seed = 0);

/// The same number, at the speed of memory. With SSE2 it has half that.
std::uint64_t checksum_with_avx2(const char* data, std::size_t size, std::uint64_t seed);

}  // namespace onnxkit
