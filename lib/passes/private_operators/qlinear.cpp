// Operators on 8-bit tensors: each is its float operator between DequantizeLinear and
// QuantizeLinear.
#include "ops/axes.hpp"
#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

/// A tensor's scale and zero point follow it among the inputs.
Term dequantised(Translation& t, size_t input) {
  require(t.is_single(input + 1), "input {} must be a single scale", input + 1);
  return t.op("DequantizeLinear", {t.in(input), t.in(input + 1), t.optional(input + 2)});
}

/// Without a zero point, the result has the type of input 0.
Term quantised(Translation& t, Term y, size_t scale) {
  require(t.is_single(scale), "input {} must be a single scale", scale);
  const Term zero_point = t.has(scale + 1) ? t.in(scale + 1) : t.number(0, t.dtype(0));
  return t.op("QuantizeLinear", {y, t.in(scale), zero_point});
}

/// The standard operator has the name without "QLinear".
std::string_view float_operator(const Translation& t) {
  return unqualified_name(t.node.op).substr(std::string_view("QLinear").size());
}

Terms unary(Translation& t) {
  return {quantised(t, t.op(float_operator(t), {dequantised(t, 0)}, t.node.attributes), 3)};
}

Terms binary(Translation& t) {
  return {quantised(t, t.op(float_operator(t), {dequantised(t, 0), dequantised(t, 3)}), 6)};
}

Terms where(Translation& t) {
  require(t.has(8), "input 8 is missing");
  return {quantised(t, t.op("Where", {t.in(0), dequantised(t, 1), dequantised(t, 4)}), 7)};
}

Terms concat(Translation& t) {
  require(t.has(1), "input 1 is missing");
  Terms parts;
  for (size_t i = 2; i < t.node.inputs().size(); i += 3) parts.push_back(dequantised(t, i));
  return {quantised(t, t.op("Concat", parts, t.node.attributes), 0)};
}

Terms reduce_mean(Translation& t) {
  const Term y = t.reduce("ReduceMean", dequantised(t, 0), t.node.attributes.get<Ints>("axes"),
                          t.node.flag("keepdims", true));
  return {quantised(t, y, 3)};
}

/// Before opset 13 an axis stood for itself and all that follow. The node says which rule it keeps.
Terms softmax(Translation& t) {
  const int64_t axis = t.node.integer("axis", -1);
  const bool flattens = t.node.integer("opset") < 13;
  if (!flattens && axis != -1) t.needs(13);
  const Term x = dequantised(t, 0);
  if (axis == -1 || flattens == (t.opset() < 13))
    return {quantised(t, t.op("Softmax", {x}, {{"axis", axis}}), 3)};
  const Term rows = t.op("Softmax", {t.op("Flatten", {x}, {{"axis", axis}})});
  return {quantised(t, t.op("Reshape", {rows, t.op("Shape", {x})}), 3)};
}

enum class Channels : std::uint8_t { ToFront, ToBack };

Term moved(Translation& t, Term image, Channels direction) {
  if (!t.node.flag("channels_last")) return image;
  require(t.rank(0) >= 3, "its input needs at least 3 axes");
  Ints order = all_axes(t.rank(0));
  std::rotate(order.begin() + 1,
              direction == Channels::ToFront ? order.end() - 1 : order.begin() + 2, order.end());
  return t.transpose(image, order);
}

Terms pool(Translation& t) {
  // There ONNX Runtime divides by the whole window, even where that reaches beyond the padding.
  require(!t.node.flag("ceil_mode") || !t.node.flag("count_include_pad"),
          "ceil_mode with count_include_pad is not supported");
  const Term y = t.op(float_operator(t), {moved(t, dequantised(t, 0), Channels::ToFront)},
                      t.attributes_without({"channels_last"}));
  return {quantised(t, moved(t, y, Channels::ToBack), 3)};
}

Terms conv(Translation& t) {
  Terms inputs = {moved(t, t.in(0), Channels::ToFront)};
  for (size_t i = 1; i < t.node.inputs().size(); ++i) inputs.push_back(t.optional(i));
  const Term y = t.op("QLinearConv", inputs, t.attributes_without({"channels_last"}));
  return {moved(t, y, Channels::ToBack)};
}

Terms gemm(Translation& t) {
  enum : std::uint8_t { A, AScale, AZero, B, BScale, BZero, C, YScale };
  const bool by_column = !t.is_single(BScale);
  if (by_column) t.needs(13);
  const auto along = [&](int64_t axis) {
    return by_column ? Attributes{{"axis", axis}} : Attributes{};
  };
  const Term a = dequantised(t, A);
  const Term b = t.op("DequantizeLinear", {t.in(B), t.in(BScale), t.optional(BZero)},
                      along(t.node.flag("transB") ? 0 : 1));
  Term c;
  Attributes attributes = t.node.attributes;
  if (t.has(C)) {
    // It is added to the integer sums, and so shares all their factors.
    const Term scale = t.in(AScale)*t.in(BScale);
    c = !by_column || t.shape(C) == t.shape(BScale)
            ? t.op("DequantizeLinear", {t.in(C), scale}, along(0))
            : t.cast(t.in(C), DType::Float32) * scale;
    attributes.set({"beta", t.node.real("alpha", 1)});
  }
  const Term y = t.op("Gemm", {a, b, c}, attributes);
  return {t.has(YScale) ? quantised(t, y, YScale) : y};
}

/// The private twins of QuantizeLinear and DequantizeLinear had 4 and 16 bits before ONNX did.
Terms conversion(Translation& t) {
  const std::string_view name = unqualified_name(t.node.op);
  const bool quantises = name == "QuantizeLinear";
  const DType codes = quantises && !t.has(2) ? DType::UInt8 : t.dtype(quantises ? 2 : 0);
  if (bit_width(codes) != 8 && codes != DType::Int32) t.needs(21);
  if (t.dtype(1) != DType::Float32) t.needs(19);
  const bool has_axis = !t.is_single(1);
  if (has_axis) t.needs(13);
  return {
      t.op(name, {t.in(0), t.in(1), t.optional(2)}, has_axis ? t.node.attributes : Attributes{})};
}

}  // namespace

PrivateOperators private_qlinear_operators() {
  return {
      {.name = "DequantizeLinear", .inputs = 3, .attributes = {"axis"}, .translate = conversion},
      {.name = "QuantizeLinear", .inputs = 3, .attributes = {"axis"}, .translate = conversion},
      {.name = "QGemm",
       .inputs = 9,
       .attributes = {"alpha", "transA", "transB"},
       .translate = gemm},
      {.name = "QLinearAdd", .inputs = 8, .translate = binary},
      {.name = "QLinearMul", .inputs = 8, .translate = binary},
      {.name = "QLinearSigmoid", .inputs = 5, .translate = unary},
      {.name = "QLinearLeakyRelu", .inputs = 5, .attributes = {"alpha"}, .translate = unary},
      {.name = "QLinearWhere", .inputs = 9, .translate = where},
      {.name = "QLinearConcat", .inputs = SIZE_MAX, .attributes = {"axis"}, .translate = concat},
      {.name = "QLinearSoftmax",
       .inputs = 5,
       .attributes = {"axis", "opset"},
       .translate = softmax},
      {.name = "QLinearReduceMean",
       .inputs = 5,
       .attributes = {"axes", "keepdims"},
       .translate = reduce_mean},
      {.name = "QLinearGlobalAveragePool",
       .inputs = 5,
       .attributes = {"channels_last"},
       .translate = pool},
      {.name = "QLinearAveragePool",
       .inputs = 5,
       .attributes = {"auto_pad", "ceil_mode", "channels_last", "count_include_pad", "kernel_shape",
                      "pads", "strides"},
       .translate = pool},
      {.name = "QLinearConv",
       .inputs = 9,
       .attributes = {"auto_pad", "channels_last", "dilations", "group", "kernel_shape", "pads",
                      "strides"},
       .translate = conv},
  };
}

}  // namespace onnxkit
