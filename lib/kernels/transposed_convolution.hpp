// Channels-last float32 transposed convolution: a product gives the share that each input pixel has
// in each of its taps, and the shares are added to the output.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

/// From ONNX's [input channels, output channels, taps...].
Panels pack_transposed_filters(const Tensor& weight);

/// The layer's window is that of the convolution that this undoes: its input is y. Working memory
/// is at most about 4 MiB for each thread, whatever the size of the image.
void convolve_transposed(const ImageLayer& layer, const PanelView& filters, ThreadPool& pool);

}  // namespace onnxkit
