#include "kernels/integer_gemm.hpp"

#include <numeric>

#include "kernels/integer_tiles.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

#ifndef ONNXKIT_INTEGER_BLOCK
#define ONNXKIT_INTEGER_BLOCK
namespace onnxkit {
namespace {

/// Some tiles' sums, on their way to the result.
struct Block {
  /// 6 KiB of sums stay in the first-level cache, beside the activations.
  static constexpr int64_t kRows = 4 * IntegerTile::kRows;

  int64_t first_row, rows, first_column, columns;
  const std::int32_t* sums;
  /// Of the activations' codes, for each row of the whole product; null unless weights have zeros.
  const std::int32_t* row_sums;
};

}  // namespace
}  // namespace onnxkit
#endif

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Calls `write(value, element, count)` for each vector, with the values divided by `unit`.
///
/// With a and b as codes and za and zb as their zeros, the sum of (a - za)(b - zb) is
/// sum(a b) - za sum(b - zb) - zb sum(a).
template <class Write>
HWY_INLINE void for_each_value(const IntegerGemm& gemm, const Block& block, float unit,
                               const Write& write) {
  const IntegerPanels& b = *gemm.b;
  const int64_t step = gemm.c_step;
  for_each_vector(block.columns, [&](int64_t i, int64_t count) {
    const int64_t column = block.first_column + i;
    const auto offset =
        hn::LoadU(kInteger, b.sums.data() + column) * hn::Set(kInteger, gemm.a_quantiser.zero);
    const Vector scale = load(b.scales.data() + column) * splat(gemm.a_quantiser.scale / unit);
    const Vector bias =
        gemm.c.bias != nullptr ? load(gemm.c.bias + column, count) / splat(unit) : splat(0);
    const auto zero = block.row_sums != nullptr ? hn::LoadU(kInteger, b.zeros.data() + column)
                                                : hn::Zero(kInteger);
    const std::int32_t* sums = block.sums + i;
    for (int64_t row = block.first_row, end = row + block.rows; row < end;
         ++row, sums += IntegerTile::kColumns) {
      auto sum = hn::LoadU(kInteger, sums) - offset;
      if (block.row_sums != nullptr) sum = sum - zero * hn::Set(kInteger, block.row_sums[row]);
      write(hn::MulAdd(hn::ConvertTo(kFloat, sum), scale, bias), row * step + column, count);
    }
  });
}

/// The block is a copy, because the compiler must assume that a stored code can change anything.
void finish_block(const IntegerGemm& gemm, const Block block) {
  const IntegerResult c = gemm.c;
  if (c.quantiser) {
    const CodeWriter writer(*c.quantiser, c.activation);
    return for_each_value(gemm, block, c.quantiser->scale,
                          [=](Vector value, int64_t at, int64_t count) {
                            writer.store(value, static_cast<Code*>(c.data) + at, count);
                          });
  }
  auto* y = static_cast<float*>(c.data);
  for_each_value(gemm, block, 1, [=](Vector value, int64_t at, int64_t count) {
    store(c.residual != nullptr ? value + load(c.residual + at, count) : value, y + at, count);
  });
  if (c.activation == Unary{}) return;
  y += block.first_row * gemm.c_step + block.first_column;
  c.activation.apply(y, y, block.columns, block.rows, gemm.c_step);
}

std::int32_t sum_of_codes(const Code* codes, int64_t count) {
  return std::accumulate(codes, codes + count, 0);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(finish_block);
HWY_EXPORT(sum_of_codes);

/// Multiplies the rows [first, last) by one tile's width of columns. `ahead` is the weights that
/// come next, which are fetched meanwhile.
void multiply_strip(const IntegerGemm& gemm, const std::int32_t* row_sums, int64_t first,
                    int64_t last, int64_t column, std::span<const std::int8_t> ahead) {
  const TileKernel kernel = integer_tile_kernel();
  const int64_t groups = ceil_div(gemm.b->depth, kGroupDepth);
  const int64_t columns = std::min(IntegerTile::kColumns, gemm.b->columns - column);
  const int64_t share = ceil_div(std::ssize(ahead), ceil_div(last - first, IntegerTile::kRows));
  int64_t fetched = 0;
  alignas(kAlignment) std::array<std::int32_t, Block::kRows * IntegerTile::kColumns> sums;
  for (; first < last; first += Block::kRows) {
    const int64_t rows = std::min(Block::kRows, last - first);
    for (int64_t row = 0; row < rows; row += IntegerTile::kRows) {
      for (const int64_t end = std::min(fetched + share, std::ssize(ahead)); fetched < end;
           fetched += kAlignment)
        __builtin_prefetch(&ahead[fetched], 0, 2);
      kernel({.rows = std::min(IntegerTile::kRows, rows - row),
              .panels = ceil_div(columns, kPanelWidth),
              .groups = groups,
              .a = gemm.a + (first + row) * gemm.a_step,
              .a_step = gemm.a_step,
              .b = raw<std::int8_t>(gemm.b->codes) + column * groups * kGroupDepth,
              .sums = sums.data() + row * IntegerTile::kColumns});
    }
    HWY_DYNAMIC_DISPATCH(finish_block)(gemm, {.first_row = first,
                                              .rows = rows,
                                              .first_column = column,
                                              .columns = columns,
                                              .sums = sums.data(),
                                              .row_sums = row_sums});
  }
}

/// Null unless the weights have zeros.
const std::int32_t* row_sums_of(const IntegerGemm& gemm, ThreadPool& pool) {
  if (gemm.b->zeros.empty()) return nullptr;
  thread_local Scratch scratch;
  const std::span<std::int32_t> sums = scratch.array_of<std::int32_t>(gemm.rows);
  pool.split(gemm.rows, gemm.b->depth / 4, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row)
      sums[row] = HWY_DYNAMIC_DISPATCH(sum_of_codes)(gemm.a + row * gemm.a_step, gemm.b->depth);
  });
  return sums.data();
}

/// The kernel reads whole groups. What fills the last one meets weights of zero.
IntegerGemm with_whole_groups(IntegerGemm gemm) {
  const int64_t step = round_up(gemm.b->depth, kGroupDepth);
  if (gemm.a_step >= step) return gemm;
  thread_local Scratch scratch;
  Code* copy = scratch.array_of<Code>(checked_multiply(gemm.rows, step)).data();
  for (int64_t row = 0; row < gemm.rows; ++row)
    std::copy_n(gemm.a + row * gemm.a_step, gemm.b->depth, copy + row * step);
  gemm.a = copy;
  gemm.a_step = step;
  return gemm;
}

}  // namespace

IntegerPanels pack_integers(const QuantisedMatrix& matrix) {
  const int64_t columns = matrix.codes.shape()[0];
  const int64_t depth = matrix.codes.shape()[1];
  const int64_t groups = ceil_div(depth, kGroupDepth);
  const int64_t padded = round_up(columns, kPanelWidth);
  IntegerPanels panels{.depth = depth,
                       .columns = columns,
                       .codes = Tensor(DType::Int8, {padded, groups * kGroupDepth}),
                       .scales = matrix.scales,
                       .zeros = std::vector<std::int32_t>(padded),
                       .sums = std::vector<std::int32_t>(padded)};
  panels.scales.resize(padded);
  // Flipping the top bit takes 128 from an unsigned code.
  const int shift = matrix.codes.dtype() == DType::UInt8 ? 128 : 0;
  for (int64_t column = 0; column < columns; ++column) {
    const Code* from = raw<Code>(matrix.codes) + column * depth;
    std::int8_t* to = raw<std::int8_t>(panels.codes) + column / kPanelWidth * groups * kGroupBytes +
                      column % kPanelWidth * kGroupDepth;
    const std::int32_t zero = panels.zeros[column] = matrix.zeros[column] - shift;
    std::int32_t sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const auto code = static_cast<std::int8_t>(from[k] ^ shift);
      to[k / kGroupDepth * kGroupBytes + k % kGroupDepth] = code;
      sum += code - zero;
    }
    panels.sums[column] = sum;
  }
  if (std::ranges::count(panels.zeros, 0) == padded) panels.zeros.clear();
  return panels;
}

IntegerResult IntegerResult::from(int64_t element) const {
  IntegerResult rest = *this;
  rest.data = static_cast<char*>(data) + element * (quantiser ? sizeof(Code) : sizeof(float));
  if (residual != nullptr) rest.residual += element;
  return rest;
}

void multiply(const IntegerGemm& given, ThreadPool& pool) {
  // A band's activations should stay in the second-level cache while all weights pass by.
  constexpr int64_t kBandBytes = 384 << 10;
  // Rows of results are written a strip at a time, so a band of them should stay there too.
  constexpr int64_t kMostBandRows = 11 * Block::kRows;
  if (given.rows == 0) return;
  const IntegerGemm gemm = with_whole_groups(given);
  const std::int32_t* row_sums = row_sums_of(gemm, pool);
  const int64_t strips = ceil_div(gemm.b->columns, IntegerTile::kColumns);
  int64_t bands =
      ceil_div(gemm.rows, std::clamp(kBandBytes / gemm.a_step, Block::kRows, kMostBandRows));
  if (strips * bands < int64_t{8} * pool.size() && strips % pool.size() != 0)
    bands = round_up(bands, pool.size());
  const int64_t height = round_up(ceil_div(gemm.rows, bands), IntegerTile::kRows);
  const std::span weights(raw<std::int8_t>(gemm.b->codes), gemm.b->codes.size());
  const size_t strip_bytes = IntegerTile::kColumns * gemm.b->codes.shape()[1];
  pool.run(ceil_div(gemm.rows, height) * strips, [&](int64_t task) {
    const int64_t first = task / strips * height;
    const int64_t strip = task % strips;
    const auto later = weights.subspan(std::min((strip + 1) * strip_bytes, weights.size()));
    multiply_strip(gemm, row_sums, first, std::min(first + height, gemm.rows),
                   strip * IntegerTile::kColumns, later.first(std::min(strip_bytes, later.size())));
  });
}

}  // namespace onnxkit
#endif
