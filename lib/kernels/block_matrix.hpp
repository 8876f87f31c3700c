// Weights with a scale for each block of rows, between the forms that files and kernels have.
#pragma once

#include <optional>

#include "core/panels.hpp"
#include "core/tensor.hpp"

namespace onnxkit {

/// A value is (code - zero) * scale.
struct BlockMatrix {
  /// Signed or unsigned, of 4 or 8 bits, as [depth, columns].
  Tensor codes;
  /// Rows that share a scale and a zero: a multiple of kScaleBlock, or all.
  int64_t block;
  /// As [blocks, columns]. Without zeros, all are 0.
  Tensor scales;
  std::optional<Tensor> zeros{};

  int64_t depth() const { return codes.shape()[0]; }
  int64_t columns() const { return codes.shape()[1]; }

  BlockMatrix some_columns(int64_t first, int64_t count) const;

  /// The same numbers as panels of an integer encoding hold.
  static BlockMatrix of(const PanelView& panels);
  /// Each code less its zero must fit the encoding.
  Panels panels(Encoding encoding) const;
};

}  // namespace onnxkit
