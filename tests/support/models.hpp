// Models in ONNX's text syntax, and matchers for what they give.
#pragma once

#include <gmock/gmock.h>

#include "graph/module.hpp"
#include "verify/compare.hpp"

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

/// Seeded values in [-1, 1).
Tensor random_floats(Shape shape, unsigned seed = 1);

testing::Matcher<const Value&> agrees_with(const Value& expected, Tolerance tolerance = {});

/// Matches a callable that throws an Error with `words` in its message.
inline auto is_refused(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace onnxkit::test

namespace onnxkit {

void PrintTo(const Value& value, std::ostream* out);
void PrintTo(const Tensor& tensor, std::ostream* out);

}  // namespace onnxkit
