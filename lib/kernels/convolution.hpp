// Channels-last float32 convolution, as a matrix product that reads the windows where they lie.
#pragma once

#include <span>

#include "core/tensor.hpp"
#include "kernels/gemm.hpp"
#include "kernels/window.hpp"

namespace onnxkit {

/// The buffers of a channels-last layer, and what follows its sums.
struct ImageLayer {
  int64_t batch;
  int64_t input_channels, output_channels;
  Window window;
  const float* x;
  float* y;
  /// Either may be null. The residual is laid out like y.
  const float* bias = nullptr;
  const float* residual = nullptr;
  Unary activation{};
};

/// `groups` has the filters of each group, packed along ColumnAxis::First; in pairs only if they
/// have an even number of channels. Working memory is at most about 4 MiB for each thread, whatever
/// the size of the image. A `trade` is for the filters of a single group, and serves if the layer
/// is pointwise.
void convolve(const ImageLayer& layer, std::span<const Panels> groups, ThreadPool& pool,
              const Trade* trade = nullptr);

}  // namespace onnxkit
