// Products with 4-bit weights that have a scale for each block of rows.
#include "kernels/block_gemm.hpp"
#include "lowering/quantised.hpp"
#include "ops/axes.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

/// Its inputs are the rows, the bias and the residual.
struct BlockDenseLayer {
  int64_t depth, columns;
  std::shared_ptr<const BlockPanels> panels;
  Epilogue::Settings epilogue;

  std::string name() const { return "Product<s8,u4,blocks>" + epilogue.suffix; }

  void infer(Inference& in) const { in.set_shape(0, matmul_shape(in.shape(0), {depth, columns})); }
  Dim macs(const Inference& in) const { return product(in.shape(0)) * columns; }

  void evaluate(const Call& call) const {
    multiply(BlockGemm{.rows = call.out().size() / columns,
                       .a = raw<float>(call.in(0)),
                       .b = panels.get(),
                       .c = raw<float>(call.out()),
                       .bias = floats_or_null(call, 1),
                       .residual = floats_or_null(call, 2),
                       .activation = epilogue.activation},
             call.context.engine.pool());
  }
};

/// The DequantizeLinear that makes the product's weights, if the kernel can take them.
const Node* block_weights_of(const Node& product) {
  const Node* node = made_by(product.input(1), "DequantizeLinear");
  const auto is_given = [](const Edge* input) { return input == nullptr || input->constant; };
  if (node == nullptr || node->checks_data || !std::ranges::all_of(node->inputs(), is_given))
    return nullptr;
  const Weight& codes = *node->input(0)->constant;
  const int64_t block = node->integer("block_size", 0);
  if (!TypeSet{DType::Int4, DType::UInt4}.contains(codes.dtype()) || codes.shape().size() != 2 ||
      codes.size() == 0 || block <= 0 || block % kScaleBlock != 0)
    return nullptr;
  const bool fits = is_float32(*node->input(1)) && is_float32(node->output()) &&
                    normal_axis(node->integer("axis", 1), 2) == 0 &&
                    node->input(1)->constant->shape() ==
                        Shape{ceil_div(codes.shape()[0], block), codes.shape()[1]};
  return fits ? node : nullptr;
}

void lower_product(Lowering& lowering, Node& node, const Node& weights) {
  const auto pack = [codes = *weights.input(0)->constant, scales = *weights.input(1)->constant,
                     zeros =
                         weights.input(2) != nullptr ? weights.input(2)->constant : std::nullopt,
                     block = weights.integer("block_size")] {
    BlockMatrix matrix{.codes = codes.load(), .block = block, .scales = scales.load()};
    if (zeros) matrix.zeros = zeros->load();
    return pack_blocks(matrix);
  };
  const Shape& shape = weights.input(0)->constant->shape();
  const Epilogue epilogue = Epilogue::after(node, {.bias = node.input(2), .takes_residual = true});
  const BlockDenseLayer kernel{.depth = shape[0],
                               .columns = shape[1],
                               .panels = lowering.later(pack),
                               .epilogue = epilogue.settings};
  epilogue.replace(node, add_kernel(*epilogue.end, node.op,
                                    {node.input(0), epilogue.bias, epilogue.residual}, kernel));
}

}  // namespace

void lower_block_products(Lowering& lowering) {
  // The kernel rounds activations where the graph does not.
  if (lowering.options.exact) return;
  lowering.for_each_plain_node([&](Node& node) {
    if ((node.op != "MatMul" && node.op != "Gemm") || node.flag("transB") ||
        !is_float32(*node.input(0)) || node.input(0)->constant)
      return;
    const Node* weights = block_weights_of(node);
    if (weights != nullptr && !gemm_obstacle(node)) lower_product(lowering, node, *weights);
  });
}

}  // namespace onnxkit
