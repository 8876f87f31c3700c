// Products of quantised activations and weights.
#include "lowering/epilogue.hpp"
#include "lowering/quantised.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Codes, Scale, Zero, Bias, Residual, RowScales };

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
              .c_step = columns,
              .row_scales = floats_or_null(call, RowScales)},
             call.context.engine.pool());
  }
};

int64_t channel_axis(const Node& node) { return node.flag("transB") ? 0 : 1; }

/// The Mul that scales each row of the product, or null.
Node* row_scaling_after(const Node& product) {
  Node* next = only_reader(product.output());
  if (next == nullptr || !is_plain(*next, "Mul") || is_doubtful(*next) ||
      product.input(2) != nullptr || rank_of(product.output()) < 1)
    return nullptr;
  Dims one_per_row = *product.output().type.shape;
  one_per_row.back() = 1;
  return other_input(*next, product.output()).type.shape == one_per_row ? next : nullptr;
}

void lower_product(Lowering& lowering, Node& node) {
  const QuantisedActivation x = QuantisedActivation::behind(*node.input(0)).value();
  const QuantisedWeight w = QuantisedWeight::behind(*node.input(1), channel_axis(node)).value();
  Node* scaling = row_scaling_after(node);
  Edge* row_scales = scaling != nullptr ? &other_input(*scaling, node.output()) : nullptr;
  Epilogue epilogue = Epilogue::after(scaling != nullptr ? *scaling : node,
                                      {.bias = node.input(2), .takes_residual = true});
  if (scaling != nullptr) epilogue.settings.suffix.insert(0, "+rows");
  const IntegerDenseLayer kernel{
      .depth = w.depth(),
      .columns = std::ssize(w.scales),
      .panels = lowering.later([w] { return pack_integers(w.matrix()); }),
      .epilogue = epilogue.settings,
      .result = take_quantiser(epilogue)};
  epilogue.replace(
      node,
      add_kernel(*epilogue.end, node.op,
                 {x.codes, x.scale, x.zero, epilogue.bias, epilogue.residual, row_scales}, kernel));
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
