// Products of quantised activations and weights.
#include "lowering/epilogue.hpp"
#include "lowering/quantised.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Codes, Scale, Zero, Bias, Residual };

struct IntegerDenseLayer {
  int64_t depth, columns;
  std::shared_ptr<const IntegerPanels> panels;
  Epilogue::Settings epilogue;
  std::optional<Quantiser> result{};

  std::string name() const {
    return str("Product<u8,s8>{}{}", epilogue.suffix, result ? "+quantise" : "");
  }

  void infer(Inference& in) const {
    in.set_dtype(0, result ? DType::UInt8 : DType::Float32);
    in.set_shape(0, matmul_shape(in.shape(Codes), {depth, columns}));
  }

  Dim macs(const Inference& in) const { return product(in.shape(Codes)) * columns; }

  void evaluate(const Call& call) const {
    multiply({.rows = call.out().size() / columns,
              .a = raw<Code>(call.in(Codes)),
              .a_step = depth,
              .a_quantiser = quantiser_of(call, Scale),
              .b = panels.get(),
              .c = {.data = call.out().data(),
                    .quantiser = result,
                    .bias = floats_or_null(call, Bias),
                    .residual = floats_or_null(call, Residual),
                    .activation = epilogue.activation},
              .c_step = columns},
             call.context.engine.pool());
  }
};

int64_t channel_axis(const Node& node) { return node.flag("transB") ? 0 : 1; }

void lower_product(Lowering& lowering, Node& node) {
  const QuantisedActivation x = QuantisedActivation::behind(*node.input(0)).value();
  const QuantisedWeight w = QuantisedWeight::behind(*node.input(1), channel_axis(node)).value();
  Epilogue epilogue = Epilogue::after(node, {.bias = node.input(2), .takes_residual = true});
  const IntegerDenseLayer kernel{
      .depth = w.depth(),
      .columns = std::ssize(w.scales),
      .panels = lowering.later([w] { return pack_integers(w.matrix()); }),
      .epilogue = epilogue.settings,
      .result = take_quantiser(epilogue)};
  epilogue.replace(
      node, add_kernel(*epilogue.end, node.op,
                       {x.codes, x.scale, x.zero, epilogue.bias, epilogue.residual}, kernel));
}

}  // namespace

void lower_integer_products(Lowering& lowering) {
  lowering.for_each_plain_node([&](Node& node) {
    if ((node.op != "MatMul" && node.op != "Gemm") || !made_by(node.input(1), "DequantizeLinear") ||
        rank_of(*node.input(1)) != 2)
      return;
    if (has_integer_operands(node, channel_axis(node)) && !gemm_obstacle(node))
      lower_product(lowering, node);
  });
}

}  // namespace onnxkit
