// What a product prefetches while it multiplies one block, so that the next finds it in the cache.
#pragma once

#include <algorithm>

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

[[gnu::always_inline]] inline Lookahead over_block(const PanelView& b, int64_t column,
                                                   int64_t first, int64_t depth) {
  const char* start = b.at(std::min(column / kPanelWidth, b.panels()), first);
  return {.next = start,
          .end = start + panel_bytes(b.encoding, std::min(depth, b.depth - first)),
          .stream_step = panel_bytes(b.encoding, b.depth)};
}

[[gnu::always_inline]] inline Lookahead over_floats(const float* x, int64_t count,
                                                    int64_t streams) {
  const auto* start = reinterpret_cast<const char*>(x);
  const int64_t bytes = count / (kPanelWidth * streams) * Lookahead::kCacheLine;
  return {.next = start, .end = start + bytes, .stream_step = bytes};
}

[[gnu::always_inline]] inline Lookahead memory_after(const Gemm& gemm, const BlockPlace& at) {
  const PanelView& b = gemm.b;
  if (at.first + at.depth < b.depth) return over_block(b, at.column, at.first + at.depth, at.depth);
  const int64_t streams = ceil_div(at.columns, kPanelWidth);
  const int64_t next_rows = std::min(at.last_row - at.first_row, gemm.rows - at.last_row);
  if (at.column + at.columns >= b.columns && !gemm.more_follows) {
    if (gemm.row_offsets != nullptr || gemm.a_step != b.depth) return {};
    return over_floats(gemm.a + at.last_row * b.depth, next_rows * b.depth, streams);
  }
  if (at.first_row == 0 || !stays_in_cache(b) || gemm.more_follows || gemm.c_step != b.columns)
    return over_block(b, at.column + at.columns, 0, at.depth);
  // Earlier rows have fetched b. So its blocks share out what the next rows add to, or store into.
  const int64_t share = next_rows * b.columns / ((b.columns - 1) / at.columns);
  const float* c = gemm.residual != nullptr ? gemm.residual : gemm.c;
  return over_floats(c + at.last_row * b.columns + at.column / at.columns * share, share, streams);
}

/// Inline, since its arguments would else wait in memory behind the last tile's stores.
[[gnu::always_inline]] inline Lookahead lookahead_of(const Gemm& gemm, const BlockPlace& place) {
  constexpr int64_t kLongestInterval = 8;
  // A single tile is busy with loading its own block.
  if (place.tiles == 1) return {};
  Lookahead ahead = memory_after(gemm, place);
  ahead.interval = std::min(place.tiles, kLongestInterval);
  return ahead;
}

}  // namespace onnxkit
