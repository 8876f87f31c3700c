#include "kernels/block_gemm.hpp"

#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Rounds up to 32 values to codes from -127 to 127.
HWY_INLINE void round_block(const float* x, int64_t count, ActivationBlock& block) {
  const hn::Rebind<std::int8_t, Lanes> bytes;
  std::array<Vector, kScaleBlock / kLanes> values;
  Vector largest = splat(0);
  Vector poison = splat(0);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = i * kLanes < count ? load(x + i * kLanes, count - i * kLanes) : splat(0);
    largest = hn::Max(largest, hn::Abs(values[i]));
    poison = hn::MulAdd(values[i], splat(0), poison);
  }
  const float scale = hn::ReduceMax(kFloat, largest) / 127;
  block.scale = hn::AllFalse(kFloat, hn::IsNaN(poison)) ? scale : NAN;
  // A smaller scale has no inverse.
  const bool has_codes = block.scale >= std::numeric_limits<float>::min();
  auto sum = hn::Zero(kInteger);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const auto codes =
        has_codes ? hn::NearestInt(values[i] * splat(1 / scale)) : hn::Zero(kInteger);
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, &block.codes[i * kLanes]);
    sum = sum + codes;
  }
  block.negated_sum = -hn::ReduceSum(kInteger, sum);
}

void round_row(const float* x, int64_t length, ActivationBlock* blocks) {
  for (; length >= kScaleBlock; length -= kScaleBlock, x += kScaleBlock)
    round_block(x, kScaleBlock, *blocks++);
  if (length > 0) round_block(x, length, *blocks);
}

void finish_tile(const BlockGemm& gemm, const BlockTile& tile, int64_t first_row, int64_t column) {
  const int64_t step = gemm.b->columns;
  for_each_vector(std::min(BlockTile::kColumns, step - column), [&](int64_t i, int64_t count) {
    const Vector bias = gemm.bias != nullptr ? load(gemm.bias + column + i, count) : splat(0);
    for (int64_t row = 0; row < tile.rows; ++row) {
      const int64_t at = (first_row + row) * step + column + i;
      const Vector value = load(tile.sums + row * BlockTile::kColumns + i) + bias;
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
  alignas(kAlignment) std::array<float, BlockTile::kRows * BlockTile::kColumns> sums;
  for (int64_t row = 0; row < gemm.rows; row += BlockTile::kRows) {
    const BlockTile tile{.rows = std::min(BlockTile::kRows, gemm.rows - row),
                         .blocks = blocks,
                         .a = a + row * blocks,
                         .b = &gemm.b->blocks[column / kPanelWidth * blocks],
                         .sums = sums.data()};
    kernel(tile);
    HWY_DYNAMIC_DISPATCH(finish_tile)(gemm, tile, row, column);
  }
  if (gemm.activation == Unary{}) return;
  gemm.activation.apply(gemm.c + column, gemm.c + column,
                        std::min(BlockTile::kColumns, gemm.b->columns - column), gemm.rows,
                        gemm.b->columns);
}

void multiply_band(const BlockGemm& gemm, ThreadPool& pool) {
  thread_local Scratch scratch;
  const int64_t depth = gemm.b->depth;
  const int64_t blocks = ceil_div(depth, kScaleBlock);
  ActivationBlock* rounded = scratch.array_of<ActivationBlock>(gemm.rows * blocks).data();
  pool.split(gemm.rows, depth, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row)
      HWY_DYNAMIC_DISPATCH(round_row)(gemm.a + row * depth, depth, rounded + row * blocks);
  });
  pool.run(ceil_div(gemm.b->columns, BlockTile::kColumns),
           [&](int64_t strip) { multiply_strip(gemm, rounded, strip * BlockTile::kColumns); });
}

}  // namespace

BlockPanels pack_blocks(const BlockMatrix& matrix) {
  const int64_t depth = matrix.codes.shape()[0];
  const int64_t columns = matrix.codes.shape()[1];
  const int64_t blocks = ceil_div(depth, kScaleBlock);
  BlockPanels panels{.depth = depth, .columns = columns};
  panels.blocks.resize(round_up(columns, BlockTile::kColumns) / kPanelWidth * blocks);
  // Adding 8 to a signed code and to its zero makes both unsigned.
  const int shift = matrix.codes.dtype() == DType::Int4 ? 8 : 0;
  const auto unsigned_at = [&](const Tensor& codes, int64_t row, int64_t column) {
    return (raw<std::int8_t>(codes)[row * columns + column] + shift) & 15;
  };
  for (int64_t row = 0; row < depth; ++row) {
    const int64_t k = row % kScaleBlock;
    for (int64_t column = 0; column < columns; ++column) {
      WeightBlock& block = panels.blocks[column / kPanelWidth * blocks + row / kScaleBlock];
      const int64_t lane = column % kPanelWidth;
      block.codes[(k / 8 * kPanelWidth + lane) * 4 + k % 4] |=
          unsigned_at(matrix.codes, row, column) << (k & 4);
      if (k > 0) continue;
      const int64_t source = row / matrix.block;
      block.scales[lane] = raw<float>(matrix.scales)[source * columns + column];
      block.zeros[lane] = matrix.zeros ? unsigned_at(*matrix.zeros, source, column) : shift;
    }
  }
  return panels;
}

void multiply(const BlockGemm& gemm, ThreadPool& pool) {
  // So many rounded rows stay in the second-level cache while all weights pass by.
  constexpr int64_t kBandRows = 24 * BlockTile::kRows;
  for (int64_t row = 0; row < gemm.rows; row += kBandRows) {
    BlockGemm band = gemm;
    band.rows = std::min(kBandRows, gemm.rows - row);
    band.a += row * gemm.b->depth;
    band.c += row * gemm.b->columns;
    if (band.residual != nullptr) band.residual += row * gemm.b->columns;
    multiply_band(band, pool);
  }
}

}  // namespace onnxkit
#endif
