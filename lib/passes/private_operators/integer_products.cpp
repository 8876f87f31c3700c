// Layers with 8-bit weights and float results, as dynamic quantisation leaves them.
#include "passes/private_operators/families.hpp"

namespace onnxkit {

Term integer_product(Translation& t, const QuantisedTerm& a, const QuantisedTerm& b) {
  const Term sums = t.op("MatMulInteger", {a.codes, b.codes, a.zero_point, b.zero_point});
  const Term scale = a.scale * b.scale;
  return t.cast(sums, DType::Float32) * scale;
}

namespace {

Terms dynamic_matmul(Translation& t) {
  const Terms a = t.op_with_outputs(3, "DynamicQuantizeLinear", {t.in(0)});
  return {integer_product(t, {a[0], a[1], a[2]}, {t.in(1), t.in(2), t.optional(3)}) +
          t.optional(4)};
}

Terms matmul_to_float(Translation& t) {
  enum : std::uint8_t { A, B, AScale, BScale, AZero, BZero, Bias };
  const DType dtype = t.dtype(AScale);
  const auto wide = [&](size_t input) { return t.cast(t.in(input), dtype, DType::Float32); };
  const Term product = integer_product(t, {t.in(A), wide(AScale), t.optional(AZero)},
                                       {t.in(B), wide(BScale), t.optional(BZero)});
  return {t.cast(product, DType::Float32, dtype) + t.optional(Bias)};
}

/// ONNX Runtime also rounds the input and the state to 8 bits. A standard LSTM cannot say so, but
/// weights in blocks allow it. So each row is written as one block.
Terms dynamic_lstm(Translation& t) {
  enum : std::uint8_t { X, W, R, Bias, Lengths, H, C, Peepholes, WScale, WZero, RScale, RZero };
  // The codes are [directions, depth, gates], with a scale for each direction or each gate.
  const auto weights = [&](size_t codes, size_t scale, size_t zero_point) {
    const int64_t directions = t.size(codes, 0);
    const int64_t depth = t.size(codes, 1);
    const int64_t gates = t.size(codes, 2);
    const int64_t rows = checked_multiply(directions, gates);
    const auto for_each_row = [&](size_t input) {
      const Term sizes = t.constant(vector_of(Ints{directions, gates}));
      return t.reshape(t.op("Expand", {t.reshape(t.in(input), {directions, -1}), sizes}),
                       {rows, 1});
    };
    const Term matrix = t.reshape(t.transpose(t.in(codes), {0, 2, 1}), {rows, depth});
    const Term values =
        t.op("DequantizeLinear", {matrix, for_each_row(scale), for_each_row(zero_point)},
             {{"axis", int64_t{1}}, {"block_size", round_up(depth, kScaleBlock)}});
    return t.reshape(values, {directions, gates, depth});
  };
  t.needs(21);
  return t.op_with_outputs(
      3, "LSTM",
      {t.in(X), weights(W, WScale, WZero), weights(R, RScale, RZero), t.optional(Bias),
       t.optional(Lengths), t.optional(H), t.optional(C), t.optional(Peepholes)},
      t.node.attributes);
}

}  // namespace

PrivateOperators private_integer_products() {
  return {{.name = "DynamicQuantizeMatMul", .inputs = 5, .translate = dynamic_matmul},
          {.name = "MatMulIntegerToFloat", .inputs = 7, .translate = matmul_to_float},
          {.name = "DynamicQuantizeLSTM",
           .inputs = 12,
           .attributes = {"activation_alpha", "activation_beta", "activations", "clip", "direction",
                          "hidden_size", "input_forget"},
           .translate = dynamic_lstm}};
}

}  // namespace onnxkit
