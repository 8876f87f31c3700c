// Channels-last float32 transposed convolution: one product gives what each input pixel adds to
// each of its taps, and each output pixel then sums its shares.
#pragma once

#include "kernels/convolution.hpp"

namespace onnxkit {

class TransposedConvolution {
 public:
  /// From ONNX's [input channels, output channels, taps...].
  static Panels pack_filters(const Tensor& weight);

  /// The layer's window is that of the convolution that this undoes: its input is y.
  TransposedConvolution(ImageLayer layer, Panels filters);

  void run(ThreadPool& pool) const;

 private:
  void sum_shares(const float* shares, int64_t image, int64_t pixel) const;

  ImageLayer layer_;
  Panels filters_;
  /// Output pixel i sums the shares at offsets_[starts_[i]] up to offsets_[starts_[i + 1]].
  Ints starts_, offsets_;
};

}  // namespace onnxkit
