// Products with a constant matrix, and lookups in a packed one.
#include "kernels/encoding.hpp"
#include "kernels/gemm.hpp"
#include "lowering/epilogue.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

void lower_linear(Lowering& lowering, Node& node, ColumnAxis axis) {
  const Weight& weight = *node.input(1)->constant;
  const PanelView form = panel_form(weight.shape(), {axis, Encoding::Float32});
  const Tail tail = Tail::after(node, node.input(2), true);
  const auto infer = [form](Inference& in) {
    in.set_shape(0, matmul_shape(in.shape(0), {form.depth, form.columns}));
  };
  const auto prepare = [panels = lowering.panels(weight, axis),
                        activation = tail.activation](const Call& call) -> Launch {
    const Gemm gemm{call.out().size() / panels->columns,
                    raw<float>(call.in(0)),
                    panels->depth,
                    *panels,
                    raw<float>(call.out()),
                    panels->columns,
                    floats_or_null(call, 1),
                    floats_or_null(call, 2),
                    activation};
    return [gemm, &pool = call.context.engine.pool()] { multiply(gemm, pool); };
  };
  const auto macs = [form](const Inference& in) { return product(in.shape(0)) * form.columns; };
  tail.replace(node, add_kernel(*tail.end, node.op, {node.input(0), tail.bias, tail.residual},
                                {.infer = infer, .macs = macs, .prepare = prepare}));
}

bool is_linear_gemm(const Node& node) {
  const Edge* bias = node.input(2);
  const Dim columns = node.input(1)->constant->shape()[node.flag("transB") ? 0 : 1];
  return !node.flag("transA") && node.real("alpha", 1) == 1 && node.real("beta", 1) == 1 &&
         (bias == nullptr || bias->type.shape == Dims{columns} ||
          bias->type.shape == Dims{1, columns});
}

/// The table's rows are the panels' columns, and are widened as they are needed.
void lower_lookup(Lowering& lowering, Node& node) {
  const Weight& table = *node.input(0)->constant;
  const auto infer = [width = table.shape()[1]](Inference& in) {
    in.set_dtype(0, DType::Float32);
    Dims shape = in.shape(0);
    shape.emplace_back(width);
    in.set_shape(0, shape);
  };
  const auto evaluate = [panels = lowering.panels(table, ColumnAxis::First)](const Call& call) {
    call.context.engine.pool().split(
        call.in(0).size(), panels->depth * kPanelWidth, [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) {
            widen_column(*panels, index_at(call.in(0), i, panels->columns),
                         raw<float>(call.out()) + i * panels->depth);
          }
        });
  };
  replace_node(node, add_kernel(node, node.op, {node.input(1)},
                                {.types = kIndices, .infer = infer, .evaluate = evaluate}));
}

bool is_matrix(const Edge* edge) {
  return edge->is_initializer() && is_float32(*edge) && rank_of(*edge) == 2;
}

}  // namespace

void lower_products(Lowering& lowering) {
  lowering.for_each_node([&](Node& node) {
    if (node.op == "MatMul" && is_matrix(node.input(1)) && is_float32(*node.input(0))) {
      lower_linear(lowering, node, ColumnAxis::Last);
    } else if (node.op == "Gemm" && is_matrix(node.input(1)) && is_float32(*node.input(0)) &&
               rank_of(*node.input(0)) == 2 && is_linear_gemm(node)) {
      lower_linear(lowering, node, node.flag("transB") ? ColumnAxis::First : ColumnAxis::Last);
    } else if (node.op == "Gather" && is_matrix(node.input(0)) && node.integer("axis", 0) == 0) {
      const auto& packing = node.input(0)->constant->packing();
      if (packing && packing->axis == ColumnAxis::First) lower_lookup(lowering, node);
    }
  });
}

}  // namespace onnxkit
