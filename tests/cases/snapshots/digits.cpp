// The model's graph, one statement per node. Edit a line to change the model.
#include "digits.hpp"

#include <onnxkit/builder.hpp>

#include <cmath>

using onnxkit::Builder, onnxkit::DType, onnxkit::Results, onnxkit::TensorOf;
using onnxkit::Var, onnxkit::Vars;

onnxkit::Model Digits::build(const std::filesystem::path& weights) {
  Builder g(17);
  g.load_weights(weights);
  const Var image = g.input("image", "float32[batch,1,8,8]");
  const Var conv1 = g.Conv(image, g.weight("conv1.weight"), g.weight("conv1.bias"),
      {.pads = {1, 1, 1, 1}});  // float32[batch,16,8,8]
  const Var relu1 = g.Relu(conv1);  // float32[batch,16,8,8]
  const Var conv2 = g.Conv(relu1, g.weight("conv2.weight"), g.weight("conv2.bias"),
      {.pads = {1, 1, 1, 1}});  // float32[batch,32,8,8]
  const Var relu2 = g.Relu(conv2);  // float32[batch,32,8,8]
  const Var pool = g.MaxPool(relu2, {.kernel_shape = {2, 2}, .strides = {2, 2}});  // float32[batch,32,4,4]
  const Var flatten = g.Flatten(pool);  // float32[batch,512]
  const Var classify = g.Gemm(flatten, g.weight("classify.weight"), g.weight("classify.bias"),
      {.transB = 1});  // float32[batch,10]
  const Var softmax = g.Softmax(classify, {.axis = 1});  // float32[batch,10]
  g.output("probabilities", softmax);
  return g.build();
}

std::filesystem::path Digits::default_weights() { return WEIGHT_FILE; }

Digits::Digits(const std::filesystem::path& weights, const onnxkit::SessionOptions& options)
    : session_(build(weights), options) {}

Digits::Outputs Digits::run([[maybe_unused]] const Inputs& inputs) const {
  std::vector<onnxkit::NamedValue> given;
  given.push_back({"image", inputs.image});
  const std::vector<onnxkit::NamedValue> results = session_.run(given);
  return {
      onnxkit::TensorOf<float>(results[0].value.tensor()),
  };
}
