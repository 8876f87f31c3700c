// Products with integer weights that have a scale for each block of rows.
#include "kernels/block_gemm.hpp"
#include "lowering/quantised.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

/// Its inputs are the rows, the bias and the residual.
struct BlockDenseLayer {
  int64_t depth, columns;
  int bits;
  std::shared_ptr<const BlockPanels> panels;
  Epilogue::Settings epilogue;

  std::string name() const { return str("Product<s8,u{},blocks>{}", bits, epilogue.suffix); }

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

struct Source {
  int bits;
  const void* identity;
  std::function<BlockMatrix()> matrix;
};

/// The product's weights, if the kernel may take them.
std::optional<Source> source_of(const Node& product, const LoweringOptions& options) {
  const Edge& edge = *product.input(1);
  const bool is_transposed = product.flag("transB");
  if (const auto weight = BlockWeight::behind(edge, is_transposed ? 0 : 1)) {
    if (weight->block == 0) return std::nullopt;
    return {{.bits = bit_width(weight->codes.dtype()), .identity = &edge, .matrix = [weight] {
               return weight->matrix();
             }}};
  }
  if (!options.generating || !edge.is_initializer()) return std::nullopt;
  const auto& packing = edge.constant->packing();
  if (!packing || packing->encoding < Encoding::Int8 ||
      packing->axis != (is_transposed ? ColumnAxis::First : ColumnAxis::Last))
    return std::nullopt;
  return {{.bits = packing->encoding == Encoding::Int4 ? 4 : 8,
           .identity = edge.constant->identity(),
           .matrix = [weight = *edge.constant] { return BlockMatrix::of(weight.panels()); }}};
}

void lower_product(Node& node, int bits, std::shared_ptr<const BlockPanels> panels) {
  Shape shape = node.input(1)->type.static_shape().value();
  if (node.flag("transB")) std::ranges::reverse(shape);
  const Epilogue epilogue = Epilogue::after(node, {.bias = node.input(2), .takes_residual = true});
  const BlockDenseLayer kernel{.depth = shape[0],
                               .columns = shape[1],
                               .bits = bits,
                               .panels = std::move(panels),
                               .epilogue = epilogue.settings};
  epilogue.replace(node, add_kernel(*epilogue.end, node.op,
                                    {node.input(0), epilogue.bias, epilogue.residual}, kernel));
}

}  // namespace

void lower_block_products(Lowering& lowering) {
  // The kernel rounds activations where the graph does not.
  if (lowering.options.exact) return;
  std::map<std::pair<const void*, bool>, std::shared_ptr<const BlockPanels>> packed;
  lowering.for_each_plain_node([&](Node& node) {
    if ((node.op != "MatMul" && node.op != "Gemm") || !is_float32(*node.input(0)) ||
        node.input(0)->constant || rank_of(*node.input(1)) != 2)
      return;
    const auto source = source_of(node, lowering.options);
    if (!source || gemm_obstacle(node)) return;
    auto& panels = packed[{source->identity, node.flag("transB")}];
    if (panels == nullptr)
      panels = lowering.later([matrix = source->matrix] { return pack_blocks(matrix()); });
    lower_product(node, source->bits, panels);
  });
}

}  // namespace onnxkit
