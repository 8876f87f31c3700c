// Models in ONNX's text syntax.
#pragma once

#include "graph/module.hpp"
#include "support/tensors.hpp"

namespace onnxkit::test {

/// Reads "g (float[n] x) => (float[n] y) { y = Relu(x) }". Text that starts with "<" brings its own
/// header; any other imports ai.onnx at `opset`, and ai.onnx.ml.
Module parse(const std::string& text, int opset = 21);

/// The outputs of the plain interpreter.
std::vector<Value> outputs_of(const std::string& text, std::vector<Value> inputs = {},
                              int opset = 21);

/// The first of those.
Value output_of(const std::string& text, std::vector<Value> inputs = {}, int opset = 21);

/// Turns the main graph's inputs from position `first` on into seeded weights.
void give_weights(Module& module, size_t first);

/// The inferred type of the first output, such as "float32[n,3]".
std::string inferred(const std::string& text, int opset = 21);

/// The main graph's operators in order, such as "Conv Relu".
std::string operators_in(const Module& module);

}  // namespace onnxkit::test
