#include "kernels/block_gemm.hpp"

#include <bit>

#include "kernels/block_tiles.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Rounds up to 32 values to codes from -127 to 127.
HWY_INLINE void round_block(const float* x, int64_t count, int zero, ActivationBlock& block) {
  const hn::Rebind<std::int8_t, Lanes> bytes;
  std::array<Vector, kScaleBlock / kLanes> values;
  // As integers, sizes keep their order, and a NaN is the largest.
  auto sizes = hn::Zero(kInteger);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = i * kLanes < count ? load(x + i * kLanes, count - i * kLanes) : splat(0);
    sizes = hn::Max(sizes, hn::BitCast(kInteger, hn::Abs(values[i])));
  }
  const auto size = std::bit_cast<float>(hn::ReduceMax(kInteger, sizes));
  // A smaller one has no inverse.
  const float largest = std::max(size, 0x1p-119F);
  block.scale = std::isfinite(size) ? largest * (1.0F / 127) : NAN;
  const Vector inverse = splat(127 / largest);
  auto sum = hn::Zero(kInteger);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const auto codes = hn::NearestInt(values[i] * inverse);
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, &block.codes[i * kLanes]);
    sum = sum + codes;
  }
  block.correction = std::isfinite(size) ? -zero * hn::ReduceSum(kInteger, sum) : 0;
}

/// `zero` is what the corrections are multiplied by.
void round_row(const float* x, int64_t length, int zero, ActivationBlock* blocks) {
  for (; length >= kScaleBlock; length -= kScaleBlock, x += kScaleBlock)
    round_block(x, kScaleBlock, zero, *blocks++);
  if (length > 0) round_block(x, length, zero, *blocks);
}

void finish_tile(const BlockGemm& gemm, const BlockTile& tile, int64_t first_row, int64_t column) {
  const int64_t step = gemm.b->columns;
  for_each_vector(std::min(BlockTile::kColumns, step - column), [&](int64_t i, int64_t count) {
    const Vector bias = gemm.bias != nullptr ? load(gemm.bias + column + i, count) : splat(0);
    const Vector unit = load(&gemm.b->units[column + i]);
    for (int64_t row = 0; row < tile.rows; ++row) {
      const int64_t at = (first_row + row) * step + column + i;
      const Vector value = hn::MulAdd(load(tile.sums + row * BlockTile::kColumns + i), unit, bias);
      store(gemm.residual != nullptr ? value + load(gemm.residual + at, count) : value, gemm.c + at,
            count);
    }
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(round_row);
HWY_EXPORT(finish_tile);

void multiply_strip(const BlockGemm& gemm, const ActivationBlock* a, int64_t column) {
  const BlockKernel kernel = block_tile_kernel();
  const int64_t blocks = ceil_div(gemm.b->depth, kScaleBlock);
  const BlockPanels& b = *gemm.b;
  const int64_t strip_bytes = b.strips.shape()[1];
  // One tile waits for memory. Several have the time to fetch the next strip.
  const int64_t lookahead = gemm.rows <= BlockTile::kRows ? kBytesInFlight : strip_bytes;
  alignas(kAlignment) std::array<float, BlockTile::kRows * BlockTile::kColumns> sums;
  for (int64_t row = 0; row < gemm.rows; row += BlockTile::kRows) {
    const BlockTile tile{
        .rows = std::min(BlockTile::kRows, gemm.rows - row),
        .blocks = blocks,
        .a = a + row * blocks,
        .bits = b.bits,
        .b = raw<std::uint8_t>(b.strips) + column / BlockTile::kColumns * strip_bytes,
        .zeros = b.zeros.empty() ? nullptr : &b.zeros[column * blocks],
        .lookahead = lookahead,
        .sums = sums.data()};
    kernel(tile);
    HWY_DYNAMIC_DISPATCH(finish_tile)(gemm, tile, row, column);
  }
  if (gemm.activation == Unary{}) return;
  gemm.activation.apply(gemm.c + column, gemm.c + column,
                        std::min(BlockTile::kColumns, gemm.b->columns - column), gemm.rows,
                        gemm.b->columns);
}

/// Each part rounds its own rows. That costs less than to wait for them from another core.
void multiply_part(const BlockGemm& gemm, int64_t first_strip, int64_t last_strip) {
  thread_local Scratch scratch;
  const BlockPanels& b = *gemm.b;
  const std::uint8_t* weights = raw<std::uint8_t>(b.strips) + first_strip * b.strips.shape()[1];
  for (int64_t line = 0; line < kBytesInFlight; line += kAlignment)
    __builtin_prefetch(weights + line, 0, 2);
  const int64_t blocks = ceil_div(b.depth, kScaleBlock);
  ActivationBlock* rounded = scratch.array_of<ActivationBlock>(gemm.rows * blocks).data();
  for (int64_t row = 0; row < gemm.rows; ++row) {
    HWY_DYNAMIC_DISPATCH(round_row)(gemm.a + row * b.depth, b.depth,
                                    b.zeros.empty() ? b.common_zero : 1, rounded + row * blocks);
  }
  for (int64_t strip = first_strip; strip < last_strip; ++strip)
    multiply_strip(gemm, rounded, strip * BlockTile::kColumns);
}

}  // namespace

void multiply(const BlockGemm& gemm, ThreadPool& pool) {
  // So many rounded rows stay in the second-level cache while all weights pass by.
  constexpr int64_t kMostBandRows = 24 * BlockTile::kRows;
  // From here on, a thread's arithmetic takes longer than its reading all the weights.
  constexpr int64_t kFewestBandRows = 4 * BlockTile::kRows;
  // About a microsecond's worth, and enough parts of a large matrix to make up for a slow thread.
  constexpr int64_t kSmallestShare = 16 << 10;
  constexpr int64_t kLargestShare = 1 << 20;
  const BlockPanels& b = *gemm.b;
  const int64_t strips = b.strips.shape()[0];
  int64_t down = ceil_div(gemm.rows, kMostBandRows);
  int64_t across = 1;
  if (gemm.rows >= kFewestBandRows * pool.size()) {
    // This keeps each thread on the activations that it wrote itself.
    down = round_up(down, pool.size());
  } else if (pool.size() > 1 && gemm.rows * b.strips.size() >= 2 * kSmallestShare) {
    across = std::min(round_up(ceil_div(b.strips.size(), kLargestShare), pool.size()), strips);
  }
  pool.run(down * across, [&](int64_t index) {
    const int64_t i = index / across;
    const int64_t j = index % across;
    const int64_t first = gemm.rows * i / down;
    BlockGemm band = gemm;
    band.rows = gemm.rows * (i + 1) / down - first;
    band.a += first * b.depth;
    band.c += first * b.columns;
    if (band.residual != nullptr) band.residual += first * b.columns;
    multiply_part(band, strips * j / across, strips * (j + 1) / across);
  });
}

}  // namespace onnxkit
#endif
