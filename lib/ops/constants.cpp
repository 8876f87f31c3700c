// Operators that make a tensor from a few numbers.
#include <cmath>

#include "core/strided.hpp"
#include "core/vectorised.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/copies.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

Weight constant_of(const Attributes& attributes) {
  require(std::ranges::distance(attributes) == 1, "it needs exactly one value attribute");
  const std::string& name = attributes.begin()->name;
  if (name == "value_int") return scalar_of(attributes.get<int64_t>(name));
  if (name == "value_float") return scalar_of(attributes.get<float>(name));
  if (name == "value_string") return scalar_of(attributes.get<std::string>(name));
  if (name == "value_ints") return vector_of(attributes.get<Ints>(name));
  if (name == "value_floats") return vector_of(attributes.get<Floats>(name));
  if (name == "value_strings") return vector_of(attributes.get<Strings>(name));
  return attributes.get<Weight>("value");
}

Weight filling_of(const Node& node) {
  auto value = node.attributes.get<Weight>("value", scalar_of(0.0F));
  require(value.size() == 1, "its value must have one element, not the shape {}", value.shape());
  return value;
}

void infer_constant_of_shape(Inference& in) {
  in.set_dtype(0, filling_of(in.node).dtype());
  require(in.rank(0) == 1, "the shape must be a list, not of shape {}", in.shape(0));
  Dims shape = in.elements(0);
  for (Dim& size : shape) {
    if (!size.is_known() && size.lowest() < 0) size = Dim::unknown();
  }
  in.set_shape(0, shape);
}

Launch prepare_constant_of_shape(const Call& call) {
  const auto value = std::make_shared<Tensor>(filling_of(call.node).load());
  return [value, fill = prepare_copy({call.out().size()}, *value, {{0}}, call.out(), {{1}},
                                     call.context.engine)] { fill(); };
}

Dim range_length(Inference& in) {
  if (is_integer(in.dtype(0))) {
    const Dim delta = in.elements(2).at(0);
    require(delta != 0, "its delta is zero");
    return max(ceil_div(in.elements(1).at(0) - in.elements(0).at(0), delta), 0);
  }
  const auto start = in.constant(0);
  const auto limit = in.constant(1);
  const auto delta = in.constant(2);
  if (!start || !limit || !delta) return Dim::unknown();
  double steps =
      (to_scalar<double>(*limit) - to_scalar<double>(*start)) / to_scalar<double>(*delta);
  // In float32, 0.3 is three steps of 0.1, and not a hair more.
  if (in.dtype(0) != DType::Float64) steps = static_cast<float>(steps);
  require(std::abs(steps) < 0x1p62, "its range has no finite length");
  return std::max<int64_t>(static_cast<int64_t>(std::ceil(steps)), 0);
}

void infer_range(Inference& in) {
  in.expect_same_type();
  in.set_shape(0, {Dim::unknown()});
  for (size_t i = 0; i < 3; ++i) {
    require(assume_equal(product(in.shape(i)), 1), "start, limit and delta must be scalars");
  }
  in.set_shape(0, {range_length(in)});
}

void evaluate_range(const Call& call) {
  dispatch<float, double, int64_t>(call.in(0).dtype(), [&]<class T>() {
    const T start = to_scalar<T>(call.in(0));
    const T delta = to_scalar<T>(call.in(2));
    call.context.engine.pool().split(call.out().size(), 1, [&](int64_t first, int64_t last) {
      vectorised([=, y = raw<T>(call.out())] {
        for (int64_t i = first; i < last; ++i) y[i] = start + static_cast<T>(i) * delta;
      });
    });
  });
}

void infer_eye_like(Inference& in) {
  if (in.node.attributes.has("dtype")) in.set_dtype(0, dtype_from_onnx(in.node.integer("dtype")));
  in.expect_shape(0, unknown_dims(2));
  in.set_shape(0, in.shape(0));
}

void evaluate_eye_like(const Call& call) {
  Tensor eye(DType::Bool, call.out().shape());
  const int64_t columns = eye.shape()[1];
  const int64_t diagonal = call.node.integer("k", 0);
  for (int64_t row = 0; row < eye.shape()[0]; ++row) {
    const int64_t column = row + diagonal;
    if (column >= 0 && column < columns) eye.as<bool>()[row * columns + column] = true;
  }
  cast_in_parts(eye, call.out(), call.context.engine);
}

}  // namespace

Operators constant_operators() {
  return {
      {.name = "Constant",
       .inputs = {0},
       .traits = Static,
       .infer = [](Inference& in) { in.outputs[0] = Fact::of(constant_of(in.node.attributes)); }},
      {.name = "ConstantOfShape",
       .types = {DType::Int64},
       .infer = infer_constant_of_shape,
       .prepare = prepare_constant_of_shape},
      {.name = "EyeLike",
       .types = kNumbers | kBool,
       .infer = infer_eye_like,
       .evaluate = evaluate_eye_like},
      {.name = "Range",
       .inputs = {3},
       .types = kFloats | kSigned,
       .traits = Widens,
       .infer = infer_range,
       .evaluate = evaluate_range},
  };
}

}  // namespace onnxkit
