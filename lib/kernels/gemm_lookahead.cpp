#include "kernels/gemm_lookahead.hpp"

#include <algorithm>

namespace onnxkit {
namespace {

Lookahead over_block(const PanelView& b, int64_t column, int64_t first, int64_t depth) {
  const char* start = b.at(std::min(column / kPanelWidth, b.panels()), first);
  return {.next = start,
          .end = start + panel_bytes(b.encoding, std::min(depth, b.depth - first)),
          .stream_step = panel_bytes(b.encoding, b.depth)};
}

Lookahead over_floats(const float* x, int64_t count, int64_t streams) {
  const auto* start = reinterpret_cast<const char*>(x);
  const int64_t bytes = count / (kPanelWidth * streams) * Lookahead::kCacheLine;
  return {.next = start, .end = start + bytes, .stream_step = bytes};
}

Lookahead memory_after(const Gemm& gemm, const BlockPlace& at) {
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

}  // namespace

Lookahead lookahead_of(const Gemm& gemm, const BlockPlace& place) {
  constexpr int64_t kLongestInterval = 8;
  // A single tile is busy with loading its own block.
  if (place.tiles == 1) return {};
  Lookahead ahead = memory_after(gemm, place);
  ahead.interval = std::min(place.tiles, kLongestInterval);
  return ahead;
}

}  // namespace onnxkit
