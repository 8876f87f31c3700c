// Channels-last float32 convolution, as a matrix product that reads the windows where they lie.
#pragma once

#include <vector>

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

class Convolution {
 public:
  /// `groups` has the filters of each group, packed along ColumnAxis::First.
  Convolution(ImageLayer layer, std::vector<Panels> groups);

  void run(ThreadPool& pool) const;

 private:
  /// One group's channels alone, so that its windows are close together in the cache.
  const float* padded_input(int64_t group, ThreadPool& pool) const;

  ImageLayer layer_;
  std::vector<Panels> groups_;
  /// Batch and spatial sizes of the input with its padding.
  Shape padded_;
  bool copies_ = false;
  /// Empty when each window is the next pixel.
  Ints window_offsets_;
  Ints segments_;
};

}  // namespace onnxkit
