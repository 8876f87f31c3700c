// The form in which the kernels read a weight, and in which a .okm file stores it.
#pragma once

#include <cstdint>

#include "core/bytes.hpp"
#include "core/integer.hpp"

namespace onnxkit {

/// The numbers are those of the .okm format.
enum class Encoding : std::uint8_t {
  Float32,
  Float16,
  BFloat16,
  Int8,
  Int4,
  /// In no file: the bfloat16 values of two rows share each 32-bit word. A product with such panels
  /// rounds its other operand as well.
  Pairs,
};

/// Which of a tensor's axes gives the matrix its columns. The numbers are those of the .okm format.
enum class ColumnAxis : std::uint8_t {
  /// The other axes, in order, make the rows.
  Last = 1,
  /// The rows count through the axes from the third on, and innermost through the second: the
  /// order in which a channels-last convolution meets its input.
  First = 2,
  /// All but the last, which makes the rows: a stack of transposed matrices, side by side.
  Leading = 3,
};

/// One AVX-512 vector, and a whole number of any narrower one.
inline constexpr int64_t kPanelWidth = 16;
/// Integer encodings have one scale per column for this many rows.
inline constexpr int64_t kScaleBlock = 32;

/// Bytes that a panel's first `depth` rows take.
constexpr int64_t panel_bytes(Encoding encoding, int64_t depth) {
  if (encoding == Encoding::Float32) return depth * kPanelWidth * 4;
  if (encoding == Encoding::Pairs) return ceil_div(depth, 2) * kPanelWidth * 4;
  if (encoding < Encoding::Int8) return depth * kPanelWidth * 2;
  const int64_t codes = encoding == Encoding::Int8 ? kScaleBlock : kScaleBlock / 2;
  return ceil_div(depth, kScaleBlock) * kPanelWidth * (4 + codes);
}

/// A matrix cut into panels of 16 columns, each stored row by row. The last is padded with zeros.
struct PanelView {
  const void* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  Encoding encoding = Encoding::Float32;

  int64_t panels() const { return ceil_div(columns, kPanelWidth); }
  int64_t byte_size() const { return panels() * panel_bytes(encoding, depth); }
  /// Where `row` of a panel starts. For an integer encoding it must be the first of a block.
  const char* at(int64_t panel, int64_t row = 0) const {
    return static_cast<const char*>(data) + panel * panel_bytes(encoding, depth) +
           panel_bytes(encoding, row);
  }
};

/// Panels that keep their memory alive.
struct Panels : PanelView {
  std::shared_ptr<const void> owner{};
};

/// How a weight is stored, if it is stored as panels.
struct Packing {
  ColumnAxis axis;
  Encoding encoding;
  bool operator==(const Packing&) const = default;
};

}  // namespace onnxkit
