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

#include <utility>

#include "kernels/encoding.hpp"
#include "kernels/gemm_lookahead.hpp"
#include "kernels/hidden.hpp"
#include "kernels/pairs.hpp"
#include "kernels/row_product.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

constexpr int64_t kTileColumns = kTileVectors * kLanes;
/// This many rows of b stay in the second-level cache while all rows of a pass by.
constexpr int64_t kBlockDepth = 512;
/// Widened weights that serve only a few tiles should not leave the first-level cache: 64 rows of
/// a block are 16 KiB.
constexpr int64_t kShallowDepth = 64;
constexpr int64_t kFewRows = 4 * kTileRows;
/// So few are still in the first-level cache when an activation other than a clamp follows.
constexpr int64_t kTilesToActivate = 4;
/// A shallower tile is done before a prefetch would arrive.
constexpr int64_t kDepthToPrefetch = 48;

/// Some rows of a few panels, as float32.
struct Block {
  const float* b;
  /// Floats from one panel to the next.
  int64_t panel_step;
  int64_t depth;
  /// Where in a row of `a` the block starts.
  const int64_t* segment;
  int64_t within_segment;
  int64_t segment_length;
  /// The first block of a column adds bias and residual, and the last applies the activation. In
  /// between, c holds the sums so far.
  bool is_first, is_last;
};

/// What the tiles of one block do with their sums. Pointers are at the block's first column.
struct Ending {
  float* c;
  int64_t step;
  /// Either may be null.
  const float* bias;
  const float* added;
  Unary bounds;
  int64_t columns;

  Ending(const Gemm& gemm, const Block& block, int64_t column)
      : c(gemm.c + column),
        step(gemm.c_step),
        bias(block.is_first && gemm.bias != nullptr ? gemm.bias + column : nullptr),
        added(block.is_first ? gemm.residual : gemm.c),
        bounds(block.is_last ? gemm.activation.clamping() : Unary{}),
        columns(gemm.b.columns - column) {
    if (added != nullptr) added += column;
  }
};

/// A shallow product spends a third of its time here, so each choice is made once for all sums.
template <int64_t Rows, int64_t Vectors>
HWY_INLINE void finish_tile(const Ending& e, int64_t row, int64_t columns,
                            Sums<Rows, Vectors>& sums) {
  const auto count = [=](int64_t at) {
    return at < (Vectors - 1) * kLanes ? kLanes : columns - at;
  };
  const auto each = [&](const auto& visit) { for_each_sum(sums, visit); };
  const auto each_in = [&](auto* matrix, const auto& visit) {
    for_each_place(sums, matrix + row * e.step, e.step, visit);
  };
  if (const float* bias = e.bias)
    each([&](Vector& sum, int64_t at) { sum = sum + load(bias + at, count(at)); });
  if (e.added != nullptr) {
    each_in(e.added,
            [&](Vector& sum, int64_t at, const float* x) { sum = sum + load(x, count(at)); });
  }
  if (e.bounds.alpha != -kInfinity)
    each([&](Vector& sum, int64_t) { sum = at_least(sum, splat(e.bounds.alpha)); });
  if (e.bounds.beta != kInfinity)
    each([&](Vector& sum, int64_t) { sum = at_most(sum, splat(e.bounds.beta)); });
  each_in(e.c, [&](Vector& sum, int64_t at, float* c) { store(sum, c, count(at)); });
}

template <bool InPairs>
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3
  // This target does not have the instruction, and one that does would double the build's work.
  if constexpr (InPairs) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return hn::MulAdd(a, b, sum);
}

template <int64_t Rows, int64_t Vectors, bool InPairs>
HWY_INLINE void multiply_tile(const Gemm& gemm, const Block& block, const Ending& ending,
                              int64_t row, Lookahead& ahead) {
  // It takes eight sums to hide the latency of each, so a small tile deals its steps out to
  // several.
  constexpr int64_t kSets = ceil_div(8, Rows * Vectors);
  std::array<Sums<Rows, Vectors>, kSets> sums;
  std::array<const float*, Rows> a;
  if (gemm.row_offsets != nullptr) {
#pragma GCC unroll 6
    for (int64_t r = 0; r < Rows; ++r) a[r] = hidden(gemm.a + gemm.row_offsets[row + r]);
  } else {
    a[0] = gemm.a + row * gemm.a_step;
#pragma GCC unroll 6
    for (int64_t r = 1; r < Rows; ++r) a[r] = hidden(a[r - 1] + gemm.a_step);
  }
#pragma GCC unroll 8
  for (auto& set : sums) for_each_sum(set, [](Vector& sum, int64_t) { sum = splat(0); });
  // What the tile adds to and stores into arrives while it multiplies.
  if (block.depth >= kDepthToPrefetch) {
    const auto prefetch = [&](const float* matrix) {
      for_each_place(sums[0], matrix + row * ending.step, ending.step,
                     [](Vector&, int64_t at, const float* x) {
                       if (at % kPanelWidth == 0) __builtin_prefetch(x);
                     });
    };
    prefetch(ending.c);
    if (ending.added != nullptr && ending.added != ending.c) prefetch(ending.added);
  }
  const float* b = block.b;
  const int64_t panel_step = block.panel_step;
  const auto add_products = [&](int64_t k, Sums<Rows, Vectors>& to) {
    std::array<Vector, Vectors> weights;
#pragma GCC unroll 4
    for (int64_t v = 0; v < Vectors; ++v)
      weights[v] = load(b + (kLanes == kPanelWidth ? v * panel_step : v * kLanes));
#pragma GCC unroll 6
    for (int64_t r = 0; r < Rows; ++r) {
      const Vector x = splat(a[r][k]);
#pragma GCC unroll 4
      for (int64_t v = 0; v < Vectors; ++v)
        to[r][v] = multiply_add<InPairs>(x, weights[v], to[r][v]);
    }
    b += kPanelWidth;
  };
  const int64_t* segment = block.segment;
  const char* next = ahead.next;
  const int64_t interval = ahead.interval;
  for (int64_t left = block.depth, skip = block.within_segment; left > 0; skip = 0) {
    const int64_t length = std::min(left, block.segment_length - skip);
    int64_t k = *segment++ + skip;
    const int64_t end = k + length;
    const auto add_up_to = [&](int64_t stop) {
      for (; kSets > 1 && k + kSets <= stop; k += kSets) {
#pragma GCC unroll 8
        for (int64_t set = 0; set < kSets; ++set) add_products(k + set, sums[set]);
      }
      for (; k < stop; k = hidden(k + 1)) add_products(k, sums[0]);
    };
    while (next < ahead.end && k + interval <= end) {
#pragma GCC unroll 4
      for (int64_t stream = 0; stream * kPanelWidth < kTileColumns; ++stream)
        __builtin_prefetch(next + stream * ahead.stream_step, 0, 2);
      next += Lookahead::kCacheLine;
      add_up_to(k + interval);
    }
    add_up_to(end);
    left -= length;
  }
  ahead.next = next;
#pragma GCC unroll 8
  for (int64_t i = Rows * Vectors; i < kSets * Rows * Vectors; ++i) {
    Vector& total = sums[0][i / Vectors % Rows][i % Vectors];
    total = total + sums[i / Vectors / Rows][i / Vectors % Rows][i % Vectors];
  }
  if (ending.columns >= Vectors * kLanes)
    return finish_tile<Rows, Vectors>(ending, row, Vectors * kLanes, sums[0]);
  finish_tile<Rows, Vectors>(ending, row, ending.columns, sums[0]);
}

/// `count` tiles, one below the other.
template <int64_t Rows, int64_t Vectors, bool InPairs>
HWY_FLATTEN void multiply_tiles(const Gemm& gemm, const Block& block, const Ending& ending,
                                int64_t row, int64_t count, Lookahead& ahead) {
  for (; count > 0; --count, row = hidden(row + Rows))
    multiply_tile<Rows, Vectors, InPairs>(gemm, block, ending, row, ahead);
}

/// Every size of tile up to the largest, by rows and then by vectors.
template <bool InPairs, size_t... Index>
constexpr auto tile_table(std::index_sequence<Index...> /*all*/) {
  return std::array{
      &multiply_tiles<Index / kTileVectors + 1, Index % kTileVectors + 1, InPairs>...};
}
constexpr auto kTileSizes = std::make_index_sequence<kTileRows * kTileVectors>();
constexpr auto kFloatTiles = tile_table<false>(kTileSizes);
constexpr auto kPairTiles = tile_table<HWY_TARGET == HWY_AVX3>(kTileSizes);

/// `depth` rows of b from `first` on. Those of a compact encoding are widened into a copy.
Block block_of(const Gemm& gemm, int64_t column, int64_t first, int64_t depth) {
  static constexpr int64_t kWholeRow = 0;
  const PanelView& b = gemm.b;
  const int64_t length =
      std::max<int64_t>(b.depth / std::max<int64_t>(std::ssize(gemm.segments), 1), 1);
  Block block{.b = reinterpret_cast<const float*>(b.at(column / kPanelWidth, first)),
              .panel_step = b.depth * kPanelWidth,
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

void multiply_part(const Gemm& gemm, int64_t first_row, int64_t last_row, int64_t first_column,
                   int64_t last_column) {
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
  // Rows are shared out evenly, since a last tile of one row would wait on its own sums.
  const int64_t tiles = ceil_div(rows, kTileRows);
  const int64_t short_height = rows / tiles;
  const int64_t tall_tiles = rows % tiles;
  const int64_t blocks = ceil_div(last_column - first_column, kTileColumns);
  for (int64_t i = 0; i < blocks; ++i) {
    const int64_t column = first_column + (gemm.from_the_end ? blocks - 1 - i : i) * kTileColumns;
    const int64_t width = std::min(kTileColumns, last_column - column);
    // A product of no depth still has one block, for its epilogue.
    for (int64_t first = 0; first == 0 || first < total; first += depth) {
      const Block block = block_of(gemm, column, first, std::min(depth, total - first));
      Lookahead ahead = lookahead_of(gemm, {.first_row = first_row,
                                            .last_row = last_row,
                                            .tiles = tiles,
                                            .column = column,
                                            .columns = kTileColumns,
                                            .first = first,
                                            .depth = depth});
      const Ending ending(gemm, block, column);
      const bool activates = block.is_last && gemm.activation.kind != Unary::Clamp;
      for (int64_t tile = 0, row = first_row; tile < tiles;) {
        const int64_t height = short_height + (tile < tall_tiles ? 1 : 0);
        const int64_t alike = (tile < tall_tiles ? tall_tiles : tiles) - tile;
        const int64_t count = activates ? std::min(alike, kTilesToActivate) : alike;
        kernels[(height - 1) * kTileVectors + (width - 1) / kLanes](gemm, block, ending, row, count,
                                                                    ahead);
        float* c = ending.c + row * gemm.c_step;
        if (activates) gemm.activation.apply(c, c, width, count * height, gemm.c_step);
        tile += count;
        row += count * height;
      }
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
  workers.run(down * across, [&](int64_t index) {
    const auto part = HWY_DYNAMIC_POINTER(multiply_part);
    const int64_t i = index / across;
    const int64_t j = index % across;
    const int64_t first = gemm.rows * i / down;
    const int64_t last = gemm.rows * (i + 1) / down;
    if (rounds)
      return part(in_words(gemm, first, last, ThreadPool::serial()), 0, last - first, 0, columns);
    part(gemm, first, last, units * j / across * kWidestTile,
         std::min(units * (j + 1) / across * kWidestTile, columns));
  });
}

}  // namespace onnxkit
#endif
