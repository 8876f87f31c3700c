// The limits that docs/limits.md states. Each is far above real use.
#pragma once

#include "core/memory.hpp"
#include "core/text.hpp"

namespace onnxkit {

inline constexpr size_t kMaxRank = 64;
/// Protobuf's own limit on nested messages, which allows about 32 nested subgraphs.
inline constexpr int kMaxMessageDepth = 100;
/// Far beyond any exporter's nesting; it is what ends a recursive function.
inline constexpr int kMaxCallDepth = 64;
/// Nodes that expanding a model's functions may make in all.
inline constexpr int64_t kMaxExpandedNodes = 1'000'000;
/// Of a picture, before and after scaling.
inline constexpr int64_t kMaxPixels = int64_t{1} << 27;
/// Of a sound, in all its channels, before and after resampling.
inline constexpr int64_t kMaxSamples = int64_t{1} << 28;

inline void require_plausible_rank(size_t rank) {
  require(rank <= kMaxRank, "a tensor has {} axes, and the limit is {}", rank, kMaxRank);
}

/// Compressed data may grow to 256 MiB, or to a hundred times its size if that is more.
inline void require_plausible_expansion(int64_t packed, int64_t unpacked) {
  const int64_t most = std::max(int64_t{256} << 20, packed * 100);
  if (unpacked > most)
    throw Error(str("it unpacks to more than {}, the limit for its size", in_bytes(most)),
                "if you trust it, unpack it yourself");
}

}  // namespace onnxkit
