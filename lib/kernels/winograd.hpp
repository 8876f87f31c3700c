// Winograd's F(4x4, 3x3): a quarter of the multiplications, for four times the weights.
//
// Its rounding error follows the largest values of a whole tile, not those of an output's own
// window. So each output is held against its tile, and what could be mostly error is done again
// directly. A window of zeros thus gives an exact zero before the bias, and a large value, an
// infinity or a NaN spoils no output that does not depend on it.
#pragma once

#include <vector>

#include "kernels/convolution.hpp"

namespace onnxkit {

/// Whether a convolution of one group suits Winograd at some sizes. `filters` is ONNX's shape, and
/// an empty list means ones.
bool could_suit_winograd(const Shape& filters, std::span<const int64_t> strides,
                         std::span<const int64_t> dilations);

/// Whether a layer of one group is 3x3 and has enough tiles and channels to gain.
bool suits_winograd(const ImageLayer& layer);

struct WinogradFilters {
  /// The 36 transformed matrices, and then the square of each channel's largest tap as a share of
  /// its filter's. They lie one after another, and this describes the first.
  Panels points;
  /// For a whole tile that is done again.
  Panels direct;
  /// For a single output that is: [filter, tap, channel].
  Tensor by_filter;
  /// One per filter.
  std::vector<float> largest_taps;
  /// One per filter: below this share of its tile's scale, an output is done again.
  std::vector<float> floors;
  /// How many filters are not all zeros.
  int64_t live = 0;
};

/// From 3x3 filters that are packed along ColumnAxis::First.
WinogradFilters winograd_filters(const Panels& filters);

void winograd_convolution(const ImageLayer& layer, const WinogradFilters& filters,
                          ThreadPool& pool);

}  // namespace onnxkit
