// The innermost loop of the integer product, once for each instruction set. All are exact.
//
// Unsigned activations meet signed weights four at a time, which is what VNNI multiplies and adds
// in one lane. So a panel of 16 columns is a series of 64-byte groups, each four rows deep:
//
//     | column 0: k, k+1, k+2, k+3 | column 1: k, k+1, k+2, k+3 | ... | column 15 |   then k+4...
#pragma once

#include "core/panels.hpp"
#include "kernels/quantise.hpp"

namespace onnxkit {

inline constexpr int64_t kGroupDepth = 4;
inline constexpr int64_t kGroupBytes = kGroupDepth * kPanelWidth;

struct IntegerTile {
  /// 24 accumulators, 4 of weights and 1 of activations fit AVX-512's 32 registers.
  static constexpr int64_t kRows = 6;
  static constexpr int64_t kPanels = 4;
  static constexpr int64_t kColumns = kPanels * kPanelWidth;

  /// At most `kRows` and `kPanels`.
  int64_t rows, panels;
  /// The depth, in groups. Each row of `a` has that many whole ones.
  int64_t groups;
  const Code* a;
  int64_t a_step;
  /// The panels follow one another.
  const std::int8_t* b;
  /// For each group the tile prefetches a line, and steps on by this many bytes.
  const std::int8_t* ahead;
  int64_t ahead_step;
  /// The result, in rows of `kColumns`.
  std::int32_t* sums;
};

using TileKernel = void (*)(const IntegerTile&);

/// The fastest that the processor has, within the cap on instruction sets.
TileKernel integer_tile_kernel();

}  // namespace onnxkit
