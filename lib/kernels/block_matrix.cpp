#include "kernels/block_matrix.hpp"

#include <algorithm>
#include <cstring>

#include "core/memory.hpp"
#include "core/strided.hpp"

namespace onnxkit {
namespace {

/// Where a row's 16 codes lie in their block, which encoding.cpp draws.
int64_t offset_of_row(Encoding encoding, int64_t row) {
  const int64_t within = row % kScaleBlock;
  return kPanelWidth *
         (int64_t{sizeof(float)} + (encoding == Encoding::Int4 ? within / 2 : within));
}

}  // namespace

BlockMatrix BlockMatrix::some_columns(int64_t first, int64_t count) const {
  const auto cut = [&](const Tensor& whole) {
    Tensor part = uninitialized(whole.dtype(), {whole.shape()[0], count});
    copy_strided(whole, {.strides = dense_strides(whole.shape()), .offset = first}, part);
    return part;
  };
  BlockMatrix part{.codes = cut(codes), .block = block, .scales = cut(scales)};
  if (zeros) part.zeros = cut(*zeros);
  return part;
}

BlockMatrix BlockMatrix::of(const PanelView& panels) {
  const auto [data, depth, columns, encoding] = panels;
  const bool in_halves = encoding == Encoding::Int4;
  BlockMatrix matrix{
      .codes = uninitialized(in_halves ? DType::Int4 : DType::Int8, {depth, columns}),
      .block = kScaleBlock,
      .scales = uninitialized(DType::Float32, {ceil_div(depth, kScaleBlock), columns})};
  for (int64_t first = 0; first < depth; first += kScaleBlock) {
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      const char* block = panels.at(column / kPanelWidth, first);
      const int64_t width = std::min(kPanelWidth, columns - column);
      std::memcpy(raw<float>(matrix.scales) + first / kScaleBlock * columns + column, block,
                  width * sizeof(float));
      for (int64_t row = first; row < std::min(first + kScaleBlock, depth); ++row) {
        const char* from = block + offset_of_row(encoding, row);
        // Up and down again spreads the sign of a half.
        const int up = in_halves && row % 2 == 0 ? 4 : 0;
        const int down = in_halves ? 4 : 0;
        std::transform(from, from + width, raw<std::int8_t>(matrix.codes) + row * columns + column,
                       [=](char byte) { return static_cast<std::int8_t>(byte << up) >> down; });
      }
    }
  }
  return matrix;
}

Panels BlockMatrix::panels(Encoding encoding) const {
  Panels result{{.depth = depth(), .columns = columns(), .encoding = encoding}};
  const std::shared_ptr<void> memory = allocate(result.byte_size());
  result.data = std::memset(memory.get(), 0, result.byte_size());
  result.owner = memory;
  const bool in_halves = encoding == Encoding::Int4;
  const std::vector<std::uint8_t> no_zeros(columns());
  for (int64_t row = 0; row < depth(); ++row) {
    const int64_t group = row / block * columns();
    const std::uint8_t* zero = zeros ? raw<std::uint8_t>(*zeros) + group : no_zeros.data();
    const std::uint8_t* code = raw<std::uint8_t>(codes) + row * columns();
    const int mask = in_halves ? 15 : 255;
    const int shift = in_halves && row % 2 == 1 ? 4 : 0;
    auto* stored =
        static_cast<std::uint8_t*>(memory.get()) + panel_bytes(encoding, row - row % kScaleBlock);
    for (int64_t column = 0; column < columns();
         column += kPanelWidth, stored += panel_bytes(encoding, depth())) {
      const int64_t width = std::min(kPanelWidth, columns() - column);
      if (row % kScaleBlock == 0)
        std::memcpy(stored, raw<float>(scales) + group + column, width * sizeof(float));
      std::uint8_t* to = stored + offset_of_row(encoding, row);
      for (int64_t i = 0; i < width; ++i)
        to[i] |= ((code[column + i] - zero[column + i]) & mask) << shift;
    }
  }
  return result;
}

}  // namespace onnxkit
