// A product is cut three times: into parts for the threads, a part into blocks of b that stay in
// the cache, and the rows that pass by a block into tiles whose sums stay in the registers.
//
//                         block of b: up to 512 rows of 4 panels
//                         +------+------+------+------+
//                     k   |  w0  |  w1  |  w2  |  w3  |    One step loads row k as 4 vectors,
//                         +------+------+------+------+
//     6 rows of a
//     +-----+---+-----+   +------+------+------+------+
//     |     | x |     |   | x*w0 | x*w1 | x*w2 | x*w3 |    spreads element k of each row of a,
//     |     | : |     |   |  :   |  :   |  :   |  :   |    and adds to the 24 sums.
//     +-----+---+-----+   +------+------+------+------+
//             k           tile of c
//
// That is with AVX-512. With narrower vectors a tile has two of them, from one panel.
#include "kernels/gemm.hpp"

#include "kernels/encoding.hpp"
#include "kernels/gemm_lookahead.hpp"
#include "kernels/pairs.hpp"
#include "kernels/row_product.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm_tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// This many rows of b stay in the second-level cache while all rows of a pass by.
constexpr int64_t kBlockDepth = 512;
/// Widened weights that serve only a few tiles should not leave the first-level cache: 64 rows of
/// a block are 16 KiB.
constexpr int64_t kShallowDepth = 64;
constexpr int64_t kFewRows = 4 * kTileRows;
/// So few are still in the first-level cache when an activation other than a clamp follows.
constexpr int64_t kTilesToActivate = 4;

/// `depth` rows of b from `first` on. Those of a compact encoding are widened into a copy.
Block block_of(const Gemm& gemm, int64_t column, int64_t first, int64_t depth) {
  static constexpr int64_t kWholeRow = 0;
  const PanelView& b = gemm.b;
  const int64_t length =
      std::max<int64_t>(b.depth / std::max<int64_t>(std::ssize(gemm.segments), 1), 1);
  Block block{.b = reinterpret_cast<const float*>(b.at(column / kPanelWidth, first)),
              .panel_step = b.depth * kPanelWidth,
              .first = first,
              .depth = depth,
              .segment = gemm.segments.empty() ? &kWholeRow : &gemm.segments[first / length],
              .within_segment = first % length,
              .segment_length = length,
              .is_first = first == 0,
              .is_last = first + depth == b.depth};
  if (b.encoding != Encoding::Float32) {
    thread_local Scratch scratch;
    float* wide = scratch.floats(kBlockDepth * round_up(kTileColumns, kPanelWidth));
    for (int64_t at = 0; at < std::min(kTileColumns, b.columns - column); at += kPanelWidth) {
      widen(b, (column + at) / kPanelWidth, first, depth, wide + at * depth);
    }
    block.b = wide;
    block.panel_step = depth * kPanelWidth;
  }
  block.b += column % kPanelWidth;
  return block;
}

/// Rows are shared out evenly, since a last tile of one row would wait on its own sums.
struct Tiling {
  int64_t first_row, tiles, short_height, tall_tiles;

  Tiling(int64_t first, int64_t last, int64_t tallest)
      : first_row(first),
        tiles(ceil_div(last - first, tallest)),
        short_height((last - first) / tiles),
        tall_tiles((last - first) % tiles) {}

  /// Calls `visit` with runs of at most `most` tiles.
  template <class Visit>
  HWY_INLINE void for_each_run(int64_t most, const Visit& visit) const {
    for (int64_t tile = 0, row = first_row; tile < tiles;) {
      const int64_t height = short_height + (tile < tall_tiles ? 1 : 0);
      const int64_t count = std::min((tile < tall_tiles ? tall_tiles : tiles) - tile, most);
      visit(TileRun{.row = row, .height = height, .count = count});
      tile += count;
      row += count * height;
    }
  }
};

/// `traded` is null, or has the part's rows.
void multiply_part(const Gemm& gemm, int64_t first_row, int64_t last_row, int64_t first_column,
                   int64_t last_column, const TradedRow* traded) {
  if (gemm.rows == 1 && !gemm.in_pairs && gemm.segments.empty() && gemm.row_offsets == nullptr)
    return multiply_row(gemm, first_column, last_column);
  const FlushDenormals flush;
  const auto& kernels = gemm.in_pairs ? kPairTiles : kFloatTiles;
  const int64_t total = gemm.b.depth;
  const int64_t rows = last_row - first_row;
  const int64_t deepest =
      gemm.b.encoding != Encoding::Float32 && rows <= kFewRows ? kShallowDepth : kBlockDepth;
  // Blocks are of about equal depth, and start where an integer encoding has its scales.
  const int64_t depth = total <= deepest
                            ? std::max<int64_t>(total, 1)
                            : round_up(ceil_div(total, ceil_div(total, deepest)), kScaleBlock);
  const Tiling tiling(first_row, last_row, traded != nullptr ? kTradedRows : kTileRows);
  const int64_t blocks = ceil_div(last_column - first_column, kTileColumns);
  for (int64_t i = 0; i < blocks; ++i) {
    const int64_t column = first_column + (gemm.from_the_end ? blocks - 1 - i : i) * kTileColumns;
    const int64_t width = std::min(kTileColumns, last_column - column);
    const float* corrections = traded != nullptr ? gemm.trade->corrections_from(column) : nullptr;
    // A product of no depth still has one block, for its epilogue.
    for (int64_t first = 0; first == 0 || first < total; first += depth) {
      const Block block = block_of(gemm, column, first, std::min(depth, total - first));
      Lookahead ahead = lookahead_of(gemm, {.first_row = first_row,
                                            .last_row = last_row,
                                            .tiles = tiling.tiles,
                                            .column = column,
                                            .columns = kTileColumns,
                                            .first = first,
                                            .depth = depth});
      const Ending ending(gemm, block, column);
      const bool activates = block.is_last && gemm.activation.kind != Unary::Clamp;
      tiling.for_each_run(activates ? kTilesToActivate : tiling.tiles, [&](TileRun run) {
        if (corrections != nullptr) {
          multiply_traded_tiles(gemm, {traded + (run.row - first_row), corrections}, block, ending,
                                run, ahead);
        } else {
          kernels[(run.height - 1) * kTileVectors + (width - 1) / kLanes](
              gemm, block, ending, run.row, run.count, ahead);
        }
        float* c = ending.c + run.row * gemm.c_step;
        if (activates) gemm.activation.apply(c, c, width, run.count * run.height, gemm.c_step);
      });
    }
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(multiply_part);

Gemm Gemm::rows_between(int64_t first, int64_t last) const {
  Gemm part = *this;
  part.rows = last - first;
  part.a += first * a_step;
  part.c += first * c_step;
  if (residual != nullptr) part.residual += first * c_step;
  return part;
}

Gemm Gemm::columns_from(int64_t first, int64_t count) const {
  Gemm part = *this;
  part.b.data = b.at(first / kPanelWidth);
  part.b.columns = std::min(count, b.columns - first);
  part.c += first;
  part.trade = nullptr;
  if (bias != nullptr) part.bias += first;
  if (residual != nullptr) part.residual += first;
  return part;
}

int64_t rows_at_once(const PanelView& b) {
  // The first-level cache of the smallest processors that matter: 32 KiB.
  constexpr int64_t kFloatsNearby = 1 << 13;
  // A large b may come from memory, and then takes some 200 rows to repay. The limits are whole
  // numbers of tiles.
  return stays_in_cache(b) ? std::clamp<int64_t>(kFloatsNearby / (b.depth + b.columns), 24, 192)
                           : 240;
}

void multiply(const Gemm& gemm, ThreadPool& pool) {
  // About a microsecond of multiply-adds, which is what it costs to hand work to another core.
  constexpr int64_t kSmallestShare = 1 << 16;
  const int64_t depth = gemm.b.depth;
  const int64_t columns = gemm.b.columns;
  if (gemm.rows == 0 || columns == 0) return;
  int64_t down = ceil_div(gemm.rows, rows_at_once(gemm.b));
  const int64_t units = ceil_div(columns, kWidestTile);
  int64_t across = 1;
  const bool rounds = gemm.b.encoding == Encoding::Pairs;
  const int64_t threads =
      std::clamp<int64_t>(gemm.rows * depth * columns / kSmallestShare, 1, pool.size());
  // With four bands or more for each thread, an odd one out matters little.
  if (threads > 1 && down < 4 * threads) {
    // Sharing out the rows keeps each thread on the activations that it wrote itself. Sharing out
    // the columns halves what each reads of b, which pays only if b is much the larger.
    const bool by_columns = depth * columns > 2 * gemm.rows * (depth + columns) &&
                            (units % threads == 0 || units >= 4 * threads);
    const bool under_two_tiles_each = gemm.rows < 12 * threads;
    if (by_columns || under_two_tiles_each) {
      across = units;
    } else {
      down = round_up(down, threads);
      // The columns of a band are then what a quick thread can take over from a slow one.
      const int64_t work = gemm.rows / down * depth * columns;
      if (!rounds) across = std::clamp<int64_t>(work / (4 * kSmallestShare), 1, units);
    }
  }
  ThreadPool& workers = threads > 1 ? pool : ThreadPool::serial();
  // Rows that several parts read are rounded once, and the others as they are needed.
  if (rounds && across > 1) return multiply(in_words(gemm, 0, gemm.rows, workers), workers);
  const bool trades = gemm.trade != nullptr && gemm.rows / down >= kFewestRowsToTrade &&
                      gemm.trade->prepare(gemm.b);
  const std::uint64_t first_band = trades ? number_bands(down) : 0;
  workers.run(down * across, [&](int64_t index) {
    const auto part = HWY_DYNAMIC_POINTER(multiply_part);
    const int64_t i = index / across;
    const int64_t j = index % across;
    const int64_t first = gemm.rows * i / down;
    const int64_t last = gemm.rows * (i + 1) / down;
    if (rounds)
      return part(in_words(gemm, first, last, ThreadPool::serial()), 0, last - first, 0, columns,
                  nullptr);
    const TradedRow* traded =
        trades ? gemm.trade->rows_of(gemm.rows_between(first, last), first_band + i) : nullptr;
    part(gemm, first, last, units * j / across * kWidestTile,
         std::min(units * (j + 1) / across * kWidestTile, columns), traded);
  });
}

}  // namespace onnxkit
#endif
