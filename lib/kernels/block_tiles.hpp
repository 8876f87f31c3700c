// The innermost loop of the product with 4-bit weights, once for each instruction set.
//
// Weights and activations both have a scale for each block of 32 along the depth. A block's sum is
// exact, and blocks are added in float32. A panel of 16 columns has 256 bytes for a block, which
// are four groups as in integer_tiles.hpp, each with two sets of rows:
//
//     byte 4 c + i of group g:   | row 8 g + 4 + i (high half) | row 8 g + i (low half) |
#pragma once

#include <array>

#include "core/panels.hpp"

namespace onnxkit {

inline constexpr int64_t kBlockBytes = kScaleBlock * kPanelWidth / 2;

/// One block of one row of activations.
struct ActivationBlock {
  std::array<std::int8_t, kScaleBlock> codes;
  float scale;
  /// Minus the sum of the codes. Times a weight's zero, it corrects that column's sum.
  std::int32_t negated_sum;
};

/// One block of one panel of weights. The codes are unsigned.
struct WeightBlock {
  std::array<std::uint8_t, kBlockBytes> codes;
  std::array<float, kPanelWidth> scales;
  std::array<std::uint8_t, kPanelWidth> zeros;
};

struct BlockTile {
  /// 12 integer sums, 12 float sums and 4 vectors of weights fit AVX-512's 32 registers.
  static constexpr int64_t kRows = 6;
  static constexpr int64_t kPanels = 2;
  static constexpr int64_t kColumns = kPanels * kPanelWidth;

  /// At most `kRows`. There are always `kPanels`.
  int64_t rows;
  /// Each row of `a` and each panel of `b` has this many, and the next follows it.
  int64_t blocks;
  const ActivationBlock* a;
  const WeightBlock* b;
  /// The result, in rows of `kColumns`.
  float* sums;
};

using BlockKernel = void (*)(const BlockTile&);

/// The fastest that the processor has, within the cap on instruction sets.
BlockKernel block_tile_kernel();

}  // namespace onnxkit
