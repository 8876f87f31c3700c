// The kernel that `lower_convolutions` gives a node, whose inputs are image, bias and residual.
#pragma once

#include "lowering/channels_last.hpp"
#include "lowering/epilogue.hpp"

namespace onnxkit {

/// A way to convolve, with the filters in the form that it needs.
struct ConvolutionMethod {
  std::string name;
  std::function<void(const ImageLayer&, ThreadPool&)> run;
  /// The filters of a direct convolution or of a depthwise one, for a kernel that joins layers.
  std::shared_ptr<const Panels> panels{};
  std::shared_ptr<const Tensor> depthwise{};
};

struct ConvolutionKernel {
  std::shared_ptr<const Node> node;
  Shape filters;
  ConvolutionMethod method;
  Epilogue::Settings epilogue;

  bool is_transposed() const { return node->op == "ConvTranspose"; }
  std::string name() const { return str("Convolution<{}>{}", method.name, epilogue.suffix); }
  void infer(Inference& in) const;
  Dim macs(const Inference& in) const;
  Launch prepare(const Call& call) const;
};

}  // namespace onnxkit
