#include "ops/axes.hpp"
#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

Ints axes_from(const Translation& t) {
  const int64_t axis = t.node.integer("axis", -1);
  Ints axes;
  for (int64_t i = axis < 0 ? axis : normal_axis(axis, t.rank(0)) - t.rank(0); i < 0; ++i)
    axes.push_back(i);
  return axes;
}

/// In the spelling that runtimes recognise, and fuse again.
Terms layer_norm(Translation& t) {
  const DType dtype = t.dtype(0);
  const DType wide = widened(dtype);
  const Ints axes = axes_from(t);
  Term x = t.cast(t.in(0), dtype, wide);
  const Term mean = t.node.op == "LayerNormalization" ? t.reduce("ReduceMean", x, axes) : Term{};
  if (mean) x = x - mean;
  const Term squares = t.reduce("ReduceMean", t.op("Pow", {x, t.number(2, wide)}), axes);
  const Term deviation = t.op("Sqrt", {squares + t.number(t.node.real("epsilon", 1e-5F), wide)});
  const Term y = t.cast(x / deviation, wide, t.dtype(1)) * t.in(1) + t.optional(2);
  const auto statistic = [&](size_t output, Term value) {
    return t.cast(value, wide, t.node.output(output).type.dtype);
  };
  return {y, t.wants(1) ? statistic(1, mean) : Term{},
          t.wants(2) ? statistic(2, t.op("Reciprocal", {deviation})) : Term{}};
}

Terms group_norm(Translation& t) {
  const int64_t groups = t.node.integer("num_groups");
  require(groups > 0 && groups <= 1 << 20, "it cannot have {} groups", groups);
  const auto for_each_group = [&](double value) {
    return t.op("Expand", {t.number(value, t.dtype(0)), t.integers({groups})});
  };
  const bool is_by_group = t.node.opset < 21;
  const Term normal =
      t.op("InstanceNormalization",
           {t.reshape(t.in(0), {0, groups, -1}), is_by_group ? t.in(1) : for_each_group(1),
            is_by_group ? t.in(2) : for_each_group(0)},
           {{"epsilon", t.node.real("epsilon", 1e-5F)}});
  const Term y = t.op("Reshape", {normal, t.op("Shape", {t.in(0)})});
  if (is_by_group) return {y};
  Ints column(std::max<int64_t>(t.rank(0) - 1, 1), 1);
  column[0] = -1;
  return {y * t.reshape(t.in(1), column) + t.reshape(t.in(2), column)};
}

/// Older versions state the variance as a difference, which is the same but for cancellation.
Terms mean_variance_norm(Translation& t) {
  const DType dtype = t.dtype(0);
  const DType wide = widened(dtype);
  Ints axes = t.node.integers("axes", {0, 2, 3});
  if (axes.empty()) axes = all_axes(t.rank(0));
  const Term x = t.cast(t.in(0), dtype, wide);
  const Term centred = x - t.reduce("ReduceMean", x, axes);
  const Term deviation = t.op("Sqrt", {t.reduce("ReduceMean", centred * centred, axes)});
  return {
      t.cast(centred / (deviation + t.number(t.node.real("epsilon", 1e-9F), wide)), wide, dtype)};
}

}  // namespace

Definitions normalisation_definitions() {
  return {{"GroupNormalization", group_norm},
          {"LayerNormalization", layer_norm},
          {"MeanVarianceNormalization", mean_variance_norm},
          {"RMSNormalization", layer_norm}};
}

}  // namespace onnxkit
