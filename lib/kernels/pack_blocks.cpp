#include <hwy/base.h>

#include <algorithm>
#include <cmath>

#include "kernels/block_gemm.hpp"
#include "kernels/block_tiles.hpp"

namespace onnxkit {
namespace {

using Tile = BlockTile;

/// Puts each column's largest scale near 2^8. Float16 then holds all bits of those down to 2^-22 of
/// it, and no sum overflows much sooner than the result.
std::vector<float> units_of(const BlockMatrix& matrix) {
  std::vector<float> units(round_up(matrix.columns(), Tile::kColumns), 0x1p-100F);
  const auto* scale = raw<float>(matrix.scales);
  for (int64_t block = 0; block < matrix.scales.shape()[0]; ++block) {
    for (int64_t column = 0; column < matrix.columns(); ++column, ++scale) {
      if (std::isfinite(*scale)) units[column] = std::max(units[column], std::abs(*scale));
    }
  }
  for (float& unit : units) unit = std::ldexp(1.0F, std::ilogb(unit) - 8);
  return units;
}

/// Makes signed codes and zeros unsigned, by adding half their range.
struct Unsigned {
  int bits, shift;

  explicit Unsigned(DType dtype)
      : bits(bit_width(dtype)),
        shift(dtype == DType::Int4 || dtype == DType::Int8 ? 1 << (bits - 1) : 0) {}
  std::uint8_t operator()(std::uint8_t code) const { return (code + shift) & ((1 << bits) - 1); }
};

void pack_codes(const BlockMatrix& matrix, int64_t first_row, int64_t column, std::uint8_t* to) {
  const Unsigned as_unsigned(matrix.codes.dtype());
  const int64_t width = std::min(Tile::kColumns, matrix.columns() - column);
  const bool in_halves = as_unsigned.bits == 4;
  std::array<std::array<std::uint32_t, Tile::kColumns>, kScaleBlock / 4> groups{};
  for (int64_t k = 0; k < std::min(kScaleBlock, matrix.depth() - first_row); ++k) {
    const auto* codes =
        raw<std::uint8_t>(matrix.codes) + (first_row + k) * matrix.columns() + column;
    auto& group = groups[in_halves ? k / 8 : k / 4];
    const int64_t shift = 8 * (k % 4) + (in_halves ? k & 4 : 0);
    for (int64_t i = 0; i < width; ++i) group[i] |= std::uint32_t{as_unsigned(codes[i])} << shift;
  }
  hwy::CopyBytes(groups.data(), to, Tile::code_bytes(as_unsigned.bits));
}

}  // namespace

BlockPanels pack_blocks(const BlockMatrix& matrix) {
  const Unsigned as_unsigned(matrix.codes.dtype());
  const int64_t columns = matrix.columns();
  const int64_t blocks = ceil_div(matrix.depth(), kScaleBlock);
  const int64_t strips = ceil_div(columns, Tile::kColumns);
  const int64_t block_bytes = Tile::block_bytes(as_unsigned.bits);
  std::span<const std::uint8_t> zeros;
  if (matrix.zeros)
    zeros = {raw<std::uint8_t>(*matrix.zeros), static_cast<size_t>(matrix.zeros->size())};
  BlockPanels panels{.depth = matrix.depth(),
                     .columns = columns,
                     .bits = as_unsigned.bits,
                     .strips = uninitialized(DType::UInt8, {strips, blocks * block_bytes}),
                     .common_zero = as_unsigned(zeros.empty() ? 0 : zeros[0]),
                     .units = units_of(matrix)};
  if (std::ranges::adjacent_find(zeros, std::not_equal_to()) != zeros.end())
    panels.zeros.resize(strips * blocks * Tile::kColumns);
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t column = 0; column < columns; column += Tile::kColumns) {
      const int64_t place = column / Tile::kColumns * blocks + block;
      std::uint8_t* to = raw<std::uint8_t>(panels.strips) + place * block_bytes;
      pack_codes(matrix, block * kScaleBlock, column, to);
      const int64_t source = block * kScaleBlock / matrix.block * columns + column;
      std::array<hwy::float16_t, Tile::kColumns> scales{};
      for (int64_t i = 0; i < std::min(Tile::kColumns, columns - column); ++i) {
        scales[i] =
            hwy::F16FromF32(raw<float>(matrix.scales)[source + i] / panels.units[column + i]);
        if (!panels.zeros.empty())
          panels.zeros[place * Tile::kColumns + i] = as_unsigned(zeros[source + i]);
      }
      hwy::CopyBytes<sizeof scales>(scales.data(), to + Tile::code_bytes(panels.bits));
    }
  }
  return panels;
}

}  // namespace onnxkit
