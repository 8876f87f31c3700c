#include "kernels/integer_gemm.hpp"

#include <numeric>

#include "kernels/integer_tiles.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

using Tile = IntegerTile;

/// Turns the sums of a strip's columns into values, in the units of the result.
///
/// With a and b as codes and za and zb as their zeros, the sum of (a - za)(b - zb) is
/// sum(a b) - za sum(b - zb) - zb sum(a).
struct Scaling {
  alignas(kAlignment) std::array<float, Tile::kColumns> scales{}, biases{};
  alignas(kAlignment) std::array<std::int32_t, Tile::kColumns> offsets{}, zeros{};

  Scaling(const IntegerGemm& gemm, int64_t column, int64_t columns) {
    const IntegerPanels& b = *gemm.b;
    const float unit = gemm.c.quantiser ? gemm.c.quantiser->scale : 1;
    for_each_vector(columns, [&](int64_t i, int64_t count) {
      const int64_t at = column + i;
      store(load(&b.scales[at]) * splat(gemm.a_quantiser.scale / unit), &scales[i]);
      if (gemm.c.bias != nullptr) store(load(gemm.c.bias + at, count) / splat(unit), &biases[i]);
      hn::Store(hn::LoadU(kInteger, &b.sums[at]) * hn::Set(kInteger, gemm.a_quantiser.zero),
                kInteger, &offsets[i]);
      if (!b.zeros.empty()) hn::Store(hn::LoadU(kInteger, &b.zeros[at]), kInteger, &zeros[i]);
    });
  }

  /// `row_sum` is that of the activations' codes, or null if the weights have no zeros.
  HWY_INLINE auto exact(const std::int32_t* sums, int64_t i, const std::int32_t* row_sum) const {
    const auto sum = hn::Load(kInteger, sums + i) - hn::Load(kInteger, &offsets[i]);
    if (row_sum == nullptr) return sum;
    return sum - hn::Load(kInteger, &zeros[i]) * hn::Set(kInteger, *row_sum);
  }

  HWY_INLINE Vector value(const std::int32_t* sums, int64_t i, const std::int32_t* row_sum,
                          const float* row_scale) const {
    const auto sum = exact(sums, i, row_sum);
    const Vector scale =
        row_scale != nullptr ? load(&scales[i]) * splat(*row_scale) : load(&scales[i]);
    return hn::MulAdd(hn::ConvertTo(kFloat, sum), scale, load(&biases[i]));
  }
};

/// The usual end of a convolution. Over few channels it takes longer than the products, so it has
/// a loop without branches.
void write_codes(const Scaling& scaling, const CodeWriter& writer, const Tile& tile,
                 int64_t columns, Code* y, int64_t y_step) {
  for_each_bunch(columns, [&, rows = tile.rows]<int64_t Vectors>(int64_t i, int64_t count) {
    const std::int32_t* sums = tile.sums;
    for (int64_t row = 0; row < rows; ++row, sums += Tile::kColumns) {
      writer.store_bunch<Vectors>(
          [&](int64_t j) { return scaling.value(sums, i + j, nullptr, nullptr); },
          y + row * y_step + i, count);
    }
  });
}

/// Multiplies the rows [first, last) by one tile's width of columns. Each tile is finished at once,
/// so that the processor can overlap this with the next one's products.
HWY_FLATTEN void multiply_strip(const IntegerGemm& gemm, const std::int32_t* row_sums,
                                int64_t first, int64_t last, int64_t column) {
  const TileKernel kernel = integer_tile_kernel();
  const int64_t columns = std::min(Tile::kColumns, gemm.b->columns - column);
  const Scaling scaling(gemm, column, columns);
  // Copies, because the compiler must assume that a stored code can change anything.
  const IntegerResult c = gemm.c;
  const int64_t c_step = gemm.c_step;
  const float* row_scales = gemm.row_scales;
  const CodeWriter writer(c.quantiser.value_or(Quantiser{}), c.activation);
  const bool is_plain_codes =
      c.quantiser && !c.gives_sums && row_sums == nullptr && row_scales == nullptr;
  alignas(kAlignment) std::array<std::int32_t, Tile::kRows * Tile::kColumns> sums;
  if (columns < Tile::kColumns) sums.fill(0);
  Tile tile{.panels = ceil_div(columns, kPanelWidth),
            .groups = ceil_div(gemm.b->depth, kGroupDepth),
            .a_step = gemm.a_step,
            .sums = sums.data()};
  tile.b = raw<std::int8_t>(gemm.b->codes) + column * tile.groups * kGroupDepth;
  // The tiles share the fetching of the next strip.
  const int64_t tiles = ceil_div(last - first, Tile::kRows);
  tile.ahead = tile.b + tile.panels * tile.groups * kGroupBytes;
  tile.ahead_step = std::min(ceil_div(Tile::kPanels * kGroupBytes, tiles), kAlignment);
  for (int64_t left = tiles; left > 0; --left, first += tile.rows) {
    // Rows are shared out evenly, since a last tile of one row would wait on its own sums.
    tile.rows =
        last - first <= (Tile::kRows - 1) * left ? ceil_div(last - first, left) : Tile::kRows;
    tile.a = gemm.a + first * tile.a_step;
    kernel(tile);
    if (left > 1) tile.ahead += tile.groups * tile.ahead_step;
    if (is_plain_codes) {
      write_codes(scaling, writer, tile, columns,
                  static_cast<Code*>(c.data) + first * c_step + column, c_step);
      continue;
    }
    for (int64_t row = 0, rows = tile.rows; row < rows; ++row) {
      const std::int32_t* row_sum = row_sums != nullptr ? row_sums + first + row : nullptr;
      const auto value = [&](int64_t i) {
        return scaling.value(&sums[row * Tile::kColumns], i, row_sum,
                             row_scales != nullptr ? row_scales + first + row : nullptr);
      };
      const int64_t at = (first + row) * c_step + column;
      if (c.gives_sums) {
        for_each_vector(columns, [&](int64_t i, int64_t count) {
          store(hn::BitCast(kFloat, scaling.exact(&sums[row * Tile::kColumns], i, row_sum)),
                static_cast<float*>(c.data) + at + i, count);
        });
        continue;
      }
      if (c.quantiser) {
        for_each_bunch(columns, [&]<int64_t Vectors>(int64_t i, int64_t count) {
          writer.store_bunch<Vectors>([&](int64_t j) { return value(i + j); },
                                      static_cast<Code*>(c.data) + at + i, count);
        });
        continue;
      }
      for_each_vector(columns, [&](int64_t i, int64_t count) {
        store(c.residual != nullptr ? value(i) + load(c.residual + at + i, count) : value(i),
              static_cast<float*>(c.data) + at + i, count);
      });
    }
    if (c.quantiser || c.activation == Unary{}) continue;
    float* y = static_cast<float*>(c.data) + first * c_step + column;
    c.activation.apply(y, y, columns, tile.rows, c_step);
  }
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

HWY_EXPORT(multiply_strip);
HWY_EXPORT(sum_of_codes);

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
  constexpr int64_t kMostBandRows = 44 * IntegerTile::kRows;
  constexpr int64_t kFewestBandRows = 4 * IntegerTile::kRows;
  if (given.rows == 0) return;
  const IntegerGemm gemm = with_whole_groups(given);
  const std::int32_t* row_sums = row_sums_of(gemm, pool);
  const int64_t strips = ceil_div(gemm.b->columns, IntegerTile::kColumns);
  int64_t bands =
      ceil_div(gemm.rows, std::clamp(kBandBytes / gemm.a_step, kFewestBandRows, kMostBandRows));
  if (strips * bands < int64_t{8} * pool.size() && strips % pool.size() != 0)
    bands = round_up(bands, pool.size());
  const int64_t height = round_up(ceil_div(gemm.rows, bands), IntegerTile::kRows);
  pool.run(ceil_div(gemm.rows, height) * strips, [&](int64_t task) {
    const int64_t first = task / strips * height;
    HWY_DYNAMIC_DISPATCH(multiply_strip)(gemm, row_sums, first, std::min(first + height, gemm.rows),
                                         task % strips * IntegerTile::kColumns);
  });
}

}  // namespace onnxkit
#endif
