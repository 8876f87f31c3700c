// Winograd's F(4x4, 3x3): a quarter of the multiplications, for four times the weights.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

/// Whether the layer is a dense 3x3 convolution with enough tiles and channels to gain.
bool suits_winograd(const ImageLayer& layer);

/// Transforms 3x3 filters, packed along ColumnAxis::First, into 36 matrices that lie one after
/// another. The result describes the first.
Panels winograd_weights(const PanelView& filters);

/// Returns false if a sum was not finite. One such number spoils its whole tile, so the layer must
/// then be done again directly.
bool winograd_convolution(const ImageLayer& layer, const PanelView& weights, ThreadPool& pool);

}  // namespace onnxkit
