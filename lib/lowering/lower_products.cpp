// Products with a constant matrix, and lookups in a packed one.
#include "kernels/encoding.hpp"
#include "kernels/gemm.hpp"
#include "lowering/epilogue.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

/// Its inputs are the rows, the bias and the residual.
struct DenseLayer {
  /// The matrix without its data, which comes later.
  PanelView form;
  std::string operands;
  std::shared_ptr<const Panels> panels;
  std::shared_ptr<const Trade> trade;
  Epilogue::Settings epilogue;

  std::string name() const { return str("Product<{}>{}", operands, epilogue.suffix); }

  void infer(Inference& in) const {
    in.set_shape(0, matmul_shape(in.shape(0), {form.depth, form.columns}));
  }

  Dim macs(const Inference& in) const { return product(in.shape(0)) * form.columns; }

  void evaluate(const Call& call) const {
    multiply({.rows = call.out().size() / form.columns,
              .a = raw<float>(call.in(0)),
              .a_step = form.depth,
              .b = *panels,
              .c = raw<float>(call.out()),
              .c_step = form.columns,
              .bias = floats_or_null(call, 1),
              .residual = floats_or_null(call, 2),
              .activation = epilogue.activation,
              .trade = trade.get()},
             call.context.engine.pool());
  }
};

/// The table's rows are the panels' columns, and are widened as they are needed.
struct Lookup {
  int64_t width;
  std::string_view encoding;
  std::shared_ptr<const Panels> panels;

  std::string name() const { return str("Lookup<{}>", encoding); }

  void infer(Inference& in) const {
    in.expect_type(0, kIndices);
    in.set_dtype(0, DType::Float32);
    Dims shape = in.shape(0);
    shape.emplace_back(width);
    in.set_shape(0, shape);
  }

  void evaluate(const Call& call) const {
    const auto look_up = [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        widen_column(*panels, index_at(call.in(0), i, panels->columns),
                     raw<float>(call.out()) + i * width);
      }
    };
    call.context.engine.pool().split(call.in(0).size(), width * kPanelWidth, look_up);
  }
};

bool is_matrix(const Edge& edge) {
  return edge.is_initializer() && is_float32(edge) && rank_of(edge) == 2;
}

Obstacle product_obstacle(const Node& node) {
  if (Obstacle obstacle = wrong_type(*node.input(0))) return obstacle;
  if (!is_matrix(*node.input(1)))
    return "its second operand is not a constant matrix, so it is packed in each run";
  return gemm_obstacle(node);
}

void lower_product(Lowering& lowering, Node& node) {
  const Weight& weight = *node.input(1)->constant;
  const ColumnAxis axis = node.flag("transB") ? ColumnAxis::First : ColumnAxis::Last;
  const Epilogue epilogue = Epilogue::after(node, {.bias = node.input(2), .takes_residual = true});
  const bool rounds = lowering.rounds(weight);
  const DenseLayer kernel{
      .form = panel_form(weight.shape(), {axis, Encoding::Float32}),
      .operands = rounds ? "bf16,bf16" : str("f32,{}", encoding_name(weight, axis)),
      .panels = rounds ? lowering.pairs(weight, axis) : lowering.panels(weight, axis),
      .trade = lowering.trade_for(weight, axis),
      .epilogue = epilogue.settings};
  epilogue.replace(node, add_kernel(*epilogue.end, node.op,
                                    {node.input(0), epilogue.bias, epilogue.residual}, kernel));
}

bool reads_packed_table(const Node& node) {
  if (node.op != "Gather" || !is_matrix(*node.input(0)) || node.integer("axis", 0) != 0)
    return false;
  const auto& packing = node.input(0)->constant->packing();
  return packing && packing->axis == ColumnAxis::First;
}

void lower_lookup(Lowering& lowering, Node& node) {
  const Weight& table = *node.input(0)->constant;
  const Lookup kernel{.width = table.shape()[1],
                      .encoding = encoding_name(table, ColumnAxis::First),
                      .panels = lowering.panels(table, ColumnAxis::First)};
  replace_node(node, add_kernel(node, node.op, {node.input(1)}, kernel));
}

}  // namespace

Obstacle gemm_obstacle(const Node& node) {
  if (node.op == "MatMul") return std::nullopt;
  if (rank_of(*node.input(0)) != 2) return "its rank is not known";
  if (node.flag("transA")) return "its first operand is transposed";
  if (node.real("alpha", 1) != 1 || node.real("beta", 1) != 1) return "alpha or beta is not 1";
  const Edge* bias = node.input(2);
  const Dim columns = node.input(1)->type.shape->at(node.flag("transB") ? 0 : 1);
  if (bias != nullptr && bias->type.shape != Dims{columns} && bias->type.shape != Dims{1, columns})
    return "its third input is not one value for each column";
  return std::nullopt;
}

void lower_products(Lowering& lowering) {
  lowering.for_each_plain_node([&](Node& node) {
    if (reads_packed_table(node)) return lower_lookup(lowering, node);
    if ((node.op == "MatMul" || node.op == "Gemm") && passes(node, product_obstacle(node)))
      lower_product(lowering, node);
  });
}

}  // namespace onnxkit
