// The tiles that pass by one block of a float32 product, as gemm.cpp draws them.
#if defined(ONNXKIT_GEMM_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_GEMM_TILES_INL
#undef ONNXKIT_GEMM_TILES_INL
#else
#define ONNXKIT_GEMM_TILES_INL
#endif

#include <functional>
#include <utility>

#include "kernels/gemm_lookahead.hpp"
#include "kernels/tile-inl.hpp"
#include "kernels/trade.hpp"
#include "kernels/traded_terms.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

inline constexpr int64_t kTileColumns = kTileVectors * kLanes;
/// A shallower tile is done before a prefetch would arrive.
inline constexpr int64_t kDepthToPrefetch = 48;

/// Some rows of a few panels, as float32.
struct Block {
  const float* b;
  /// Floats from one panel to the next.
  int64_t panel_step;
  /// Its first row, and how many it has.
  int64_t first, depth;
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

/// What a tile adds to and stores into arrives while it multiplies.
template <size_t Rows, size_t Vectors>
HWY_INLINE void prefetch_ending(const Ending& ending, int64_t row, Sums<Rows, Vectors>& sums) {
  const auto prefetch = [&](const float* matrix) {
    for_each_place(sums, matrix + row * ending.step, ending.step,
                   [](Vector&, int64_t at, const float* x) {
                     if (at % kPanelWidth == 0) __builtin_prefetch(x);
                   });
  };
  prefetch(ending.c);
  if (ending.added != nullptr && ending.added != ending.c) prefetch(ending.added);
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
  if (block.depth >= kDepthToPrefetch) prefetch_ending(ending, row, sums[0]);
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
inline constexpr auto kTileSizes = std::make_index_sequence<kTileRows * kTileVectors>();
inline constexpr auto kFloatTiles = tile_table<false>(kTileSizes);
inline constexpr auto kPairTiles = tile_table<HWY_TARGET == HWY_AVX3>(kTileSizes);

/// Tiles of one height, one below the other.
struct TileRun {
  int64_t row, height, count;
};

/// What the tiles of a block need to trade multiplications for additions.
struct TradedBlock {
  /// Those of the first tile.
  const TradedRow* rows;
  const float* corrections;
};

template <int64_t Rows>
HWY_INLINE void multiply_traded_tile(const TradedBlock& traded, const Block& block,
                                     const Ending& ending, int64_t row, Lookahead& ahead) {
  Sums<Rows, kTileVectors> sums;
  prefetch_ending(ending, row, sums);
  TradedTerms terms{
      .rows = Rows, .b = block.b, .panel_step = block.panel_step, .depth = block.depth};
  for (int64_t r = 0; r < Rows; ++r) terms.a[r] = traded.rows[r].scaled + block.first;
  HWY_ALIGN std::array<float, Rows * kTileColumns> uncorrected;
  sum_traded_terms(terms, ahead, uncorrected.data());
#pragma GCC unroll 20
  for (int64_t i = 0; i < Rows * kTileVectors; ++i) {
    const TradedRow& line = traded.rows[i / kTileVectors];
    Vector sum = load(&uncorrected[i * kLanes]);
    if (block.is_first)
      sum = sum + (splat(line.correction) + load(traded.corrections + i % kTileVectors * kLanes));
    sums[i / kTileVectors][i % kTileVectors] = sum * splat(line.inverse_scale);
  }
  finish_tile<Rows, kTileVectors>(ending, row, kTileColumns, sums);
}

/// Of a block as wide as a tile. Each is traded if all its rows suit that.
inline HWY_FLATTEN void multiply_traded_tiles(const Gemm& gemm, TradedBlock traded,
                                              const Block& block, const Ending& ending, TileRun run,
                                              Lookahead& ahead) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    for (; run.count > 0; --run.count, run.row += run.height, traded.rows += run.height) {
      if (!std::all_of(traded.rows, traded.rows + run.height, std::mem_fn(&TradedRow::suits))) {
        kFloatTiles[run.height * kTileVectors - 1](gemm, block, ending, run.row, 1, ahead);
      } else if (run.height == kTradedRows) {
        multiply_traded_tile<kTradedRows>(traded, block, ending, run.row, ahead);
      } else {
        multiply_traded_tile<kTradedRows - 1>(traded, block, ending, run.row, ahead);
      }
    }
  }
}

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
