// The innermost loop of the product with weights in blocks, once for each instruction set.
//
// Weights and activations both have a scale for each block of 32 along the depth. A block's sum is
// exact, and blocks are added in float32. A strip of 32 columns is one stream of whole cache lines,
// since for a single row nothing counts but how fast they come. Each of its blocks is
//
//     | group 0: 32 columns of 4 bytes | group 1 | ... | 32 scales in float16 |
//
// With 8 bits there are eight groups, and byte i of group g has row 4 g + i. With 4 bits there are
// four, and it has row 8 g + i in its low half and row 8 g + 4 + i in its high one.
#pragma once

#include <array>

#include "core/panels.hpp"

namespace onnxkit {

/// One block of one row of activations.
struct ActivationBlock {
  std::array<std::int8_t, kScaleBlock> codes;
  float scale;
  /// Minus the sum of the codes, which times a weight's zero corrects that column's sum. If all
  /// weights have one zero, this is multiplied by it already.
  std::int32_t correction;
};

struct BlockTile {
  /// 12 integer sums, 12 float sums and 4 vectors of weights fit AVX-512's 32 registers.
  static constexpr int64_t kRows = 6;
  static constexpr int64_t kColumns = 2 * kPanelWidth;
  static constexpr int64_t kGroupBytes = 4 * kColumns;

  /// A group has four bytes of each column, so there are as many groups as bits.
  static constexpr int64_t code_bytes(int bits) { return bits * kGroupBytes; }
  static constexpr int64_t block_bytes(int bits) { return code_bytes(bits) + 2 * kColumns; }

  /// At most `kRows`.
  int64_t rows;
  /// The strip and each row of `a` have this many, and the next row follows.
  int64_t blocks;
  const ActivationBlock* a;
  /// Of each weight's code, which is unsigned.
  int bits;
  const std::uint8_t* b;
  /// As [block, column]; null if all are the same.
  const std::uint8_t* zeros;
  /// As it reads each block, the tile prefetches what lies this many bytes further on.
  int64_t lookahead;
  /// The result, in rows of `kColumns`.
  float* sums;
};

using BlockKernel = void (*)(const BlockTile&);

/// The fastest that the processor has, within the cap on instruction sets.
BlockKernel block_tile_kernel();

}  // namespace onnxkit
