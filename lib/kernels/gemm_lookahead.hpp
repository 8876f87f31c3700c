// What a product prefetches while it multiplies one block, so that the next finds it in the cache.
#pragma once

#include "kernels/gemm.hpp"

namespace onnxkit {

/// Whether it fits the second-level cache of the smallest processors that matter: 256 KiB.
inline bool stays_in_cache(const PanelView& b) { return b.depth * b.columns <= 1 << 16; }

/// Equally long streams of memory, one for each panel of a block.
struct Lookahead {
  static constexpr int64_t kCacheLine = 64;

  /// Of the first stream.
  const char* next = nullptr;
  const char* end = nullptr;
  int64_t stream_step = 0;
  /// Steps of a tile for each line: as many as there are tiles to share the block, and so few
  /// enough not to hold up the loads.
  int64_t interval = 0;
};

/// The rows of `a` that pass by a block of b, and where that starts. Its sizes are those of a whole
/// block, even at b's edges.
struct BlockPlace {
  int64_t first_row, last_row, tiles;
  int64_t column, columns;
  int64_t first, depth;
};

Lookahead lookahead_of(const Gemm& gemm, const BlockPlace& place);

}  // namespace onnxkit
