// A widely dilated convolution, most of whose taps meet only padding. Each tap is a product of its
// own, for just the pixels at which it lies in the image:
//
//     the top left tap        the centre          the bottom right tap
//         . . . .              x x x x                x . . .
//         . . . .              x x x x                . . . .
//         . . . x              x x x x                . . . .
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

/// The share of all taps, of all windows, that lie in the input.
double share_inside(const Window& window);

/// For an image of two axes. `taps` has a matrix for each, in row-major order.
void convolve_by_taps(const ImageLayer& layer, std::span<const Panels> taps, ThreadPool& pool);

}  // namespace onnxkit
