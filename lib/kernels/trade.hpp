// Winograd's inner product, which trades one multiplication of two for two additions:
//
//     a0 b0 + a1 b1  =  (a0 + b1) (b0 + a1) - a0 a1 - b0 b1  =  (a0 - b1) (b0 - a1) + a0 a1 + b0 b1
//
// The corrections belong to a row or to a column alone, and are summed once. AMD's processors add
// in units that a product leaves idle, so half of the terms go this way. The two forms take turns,
// which keeps the corrections of positive activations from adding up.
//
// The error now follows the sizes of a whole row and column, not those of the terms. So each row is
// scaled to the size of the weights, and rows and columns are traded only where most of their
// elements are near that size. At least a quarter of an output's terms then are.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "kernels/gemm.hpp"

namespace onnxkit {

/// Terms come in groups: two by sums, two plain, two by differences, two plain.
inline constexpr int64_t kTradeGroup = 8;
/// Fewer wait for the weights rather than for multiplications. These make a tile for each term of a
/// group, so that one prefetch in a group is enough.
inline constexpr int64_t kFewestRowsToTrade = 36;

struct TradedRow {
  /// The row times a power of two, or null if it does not suit.
  const float* scaled = nullptr;
  float inverse_scale = 0;
  float correction = 0;

  bool suits() const { return scaled != nullptr; }
};

/// The first of `count` numbers that no other band of rows has had.
std::uint64_t number_bands(int64_t count);

/// What products with one matrix need of it. It is float32, and its depth a multiple of 16.
class Trade {
 public:
  /// Reads the matrix on the first call. False if no part of it suits, or the instruction set.
  bool prepare(const PanelView& b) const;

  /// Of the columns of one tile; null if they do not suit.
  const float* corrections_from(int64_t column) const;

  /// Null unless most of them suit. They are in the thread's working memory, which keeps them for
  /// the band's other columns.
  const TradedRow* rows_of(const Gemm& band, std::uint64_t number) const;

 private:
  struct Measures {
    /// The root of the mean square.
    float size = 0;
    std::vector<float> corrections;
    /// One for each tile's columns.
    std::vector<bool> suits;
  };

  static Measures measures_of(const PanelView& b);

  mutable std::once_flag once_;
  mutable Measures measures_;
};

/// Null unless this processor gains, with a matrix of that form.
std::shared_ptr<const Trade> trade_for(const PanelView& form);

}  // namespace onnxkit
