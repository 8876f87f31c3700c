// Products and convolutions.
#include <cmath>

#include "ops/axes.hpp"
#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

Term with_last_axes_swapped(Translation& t, size_t input, std::string_view flag) {
  if (!t.node.flag(flag) || t.rank(input) < 2) return t.in(input);
  Ints order = all_axes(t.rank(input));
  std::swap(order.back(), order[order.size() - 2]);
  return t.transpose(t.in(input), order);
}

Terms general_product(Translation& t) {
  const auto times = [&](Term x, float factor) {
    require(is_float(t.dtype(0)) || factor == std::trunc(factor),
            "its integers are scaled by a fraction");
    return factor == 1 ? x : x * t.number(factor, t.dtype(0));
  };
  const Term product = t.op(
      "MatMul", {with_last_axes_swapped(t, 0, "transA"), with_last_axes_swapped(t, 1, "transB")});
  const float beta = t.node.real("beta", 1);
  return {times(product, t.node.real("alpha", 1)) +
          (t.has(2) && beta != 0 ? times(t.in(2), beta) : Term{})};
}

Terms grouped_product(Translation& t) {
  const Term chosen = t.op("Gather", {with_last_axes_swapped(t, 1, "transB"), t.in(2)});
  const Term rows = t.op("MatMul", {t.unsqueeze(t.in(0), {1, 2}), chosen});
  const Term y = t.op("Gather", {rows, t.integer(0)}, {{"axis", int64_t{2}}});
  return {y + (t.has(3) ? t.op("Gather", {t.in(3), t.in(2)}) : Term{})};
}

Terms causal_convolution(Translation& t) {
  const int64_t dilation = t.node.integer("dilation", 1);
  const std::string activation = t.node.text("activation", "none");
  require(dilation > 0 && t.size(1, 2) > 0, "its kernel and its dilation must be at least 1");
  require(activation == "none" || activation == "silu" || activation == "swish",
          "its activation is not known");
  const int64_t history = checked_multiply(t.size(1, 2) - 1, dilation);
  require(!t.has(3) || !differ(t.dim(3, 2), history), "its state must have a length of {}",
          history);
  const DType dtype = t.dtype(0);
  const DType wide = widened(dtype);
  const Term all = t.has(3) ? t.concat({t.in(3), t.in(0)}, 2)
                            : t.op("Pad", {t.in(0), t.integers({0, 0, history, 0, 0, 0})});
  const Term length = t.list_of({t.length(t.in(0), 2)});
  const Term state = t.op("Slice", {all, length, t.integers({INT64_MAX}), t.integers({2})});
  // A convolution gives at least one result, so an input that may be empty is made one longer.
  const bool may_be_empty = t.dim(0, 2).lowest() == 0;
  Term y = t.op(
      "Conv",
      {t.cast(all, dtype, wide), t.cast(t.in(1), dtype, wide), t.cast(t.optional(2), dtype, wide)},
      {{"group", t.size(1, 0)},
       {"dilations", Ints{dilation}},
       {"pads", Ints{0, may_be_empty ? 1 : 0}}});
  if (may_be_empty) y = t.op("Slice", {y, t.integers({0}), length, t.integers({2})});
  if (activation != "none") y = y * t.op("Sigmoid", {y});
  return {t.cast(y, wide, dtype), state};
}

}  // namespace

Definitions layer_definitions() {
  return {{"CausalConvWithState", causal_convolution},
          {"Gemm", general_product},
          {"GroupedMatMul", grouped_product}};
}

}  // namespace onnxkit
