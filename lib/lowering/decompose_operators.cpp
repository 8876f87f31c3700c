// Operators that have no kernel of their own, spelled with those that do.
#include <cmath>

#include "core/cast.hpp"
#include "graph/module.hpp"
#include "kernels/window_runs.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/joining.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

Edge* batch_norm_as_formula(const Match& m) {
  const Node& node = m.root();
  Edge& x = *node.input(0);
  if (!is_float32(x) || rank_of(x) < 2 || rank_of(*node.input(1)) != 1 ||
      node.outputs().size() > 1 || node.flag("training_mode"))
    return nullptr;
  const auto parameter = [&](size_t input) {
    return to_vector<double>(node.input(input)->constant->load());
  };
  std::vector<double> scale = parameter(1);
  const std::vector<double> variance = parameter(4);
  for (size_t i = 0; i < scale.size(); ++i)
    scale[i] /= std::sqrt(variance[i] + node.real("epsilon", 1e-5F));
  Shape shape(rank_of(x) - 1, 1);
  shape[0] = std::ssize(scale);
  const auto by_channel = [&](const std::vector<double>& values) {
    return m.constant(cast(tensor_of(shape, values), DType::Float32), "channels");
  };
  return m.build(
      "Add", {m.build("Mul", {m.build("Sub", {&x, by_channel(parameter(3))}), by_channel(scale)}),
              by_channel(parameter(2))});
}

/// Where padding counts, every window has the same weights.
Edge* padded_average_as_convolution(const Match& m) {
  const Node& node = m.root();
  Edge& x = *node.input(0);
  if (!is_float32(x) || rank_of(x) < 3 || !(*x.type.shape)[1].is_number() ||
      !node.flag("count_include_pad") || node.flag("ceil_mode") ||
      std::ranges::none_of(node.integers("pads"), std::identity{}))
    return nullptr;
  Shape shape = node.integers("kernel_shape");
  const auto taps = static_cast<float>(element_count(shape));
  shape.insert(shape.begin(), {(*x.type.shape)[1].number(), 1});
  if (shape[0] == 0) return nullptr;
  Tensor filters(DType::Float32, shape);
  std::ranges::fill(filters.as<float>(), 1 / taps);
  Attributes attributes = node.attributes;
  attributes.set({"group", shape[0]});
  return m.build("Conv", {&x, m.constant(filters, "filters")}, attributes);
}

/// A filter that is dilated beyond its image has outer taps which meet only padding.
Edge* convolution_without_idle_taps(const Match& m) {
  const Node& node = m.root();
  const Edge& x = *node.input(0);
  const auto sizes = rank_of(x) > 2 ? to_numbers(spatial_part(*x.type.shape)) : std::nullopt;
  const auto is_wide = [](int64_t dilation) { return dilation > 1; };
  if (!is_float32(x) || !sizes || std::ranges::none_of(node.integers("dilations"), is_wide))
    return nullptr;
  const Weight& whole = *node.input(1)->constant;
  const Window window = window_of(node, *sizes, std::span(whole.shape()).subspan(2));
  std::optional<Tensor> filters;
  Ints pads(2 * sizes->size());
  for (size_t i = 0; i < sizes->size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    // A tap goes together with the padding that only it needs.
    const auto is_idle = [&](int64_t tap, int64_t dropped, int64_t padding) {
      return run_of(axis, tap).count == 0 && (dropped + 1) * axis.dilation <= padding;
    };
    int64_t front = 0;
    int64_t back = 0;
    while (front + 1 < axis.kernel && is_idle(front, front, axis.pad_begin)) ++front;
    while (front + back + 1 < axis.kernel && is_idle(axis.kernel - 1 - back, back, axis.pad_end))
      ++back;
    pads[i] = axis.pad_begin - front * axis.dilation;
    pads[i + sizes->size()] = axis.pad_end - back * axis.dilation;
    if (front + back > 0)
      filters =
          slice_of(filters ? *filters : whole.load(), i + 2, front, axis.kernel - front - back);
  }
  if (!filters) return nullptr;
  std::vector<Edge*> inputs = node.inputs();
  inputs[1] = m.constant(*filters, "filters");
  Attributes attributes = node.attributes;
  attributes.erase("kernel_shape");
  attributes.erase("auto_pad");
  attributes.set({"pads", pads});
  return m.build("Conv", inputs, attributes);
}

Edge* softmax_along_the_last_axis(const Match& m) {
  Edge& x = *m.root().input(0);
  if (!is_float32(x) || rank_of(x) < 2 || m.root().opset < 13) return nullptr;
  Ints order = all_axes(rank_of(x));
  std::swap(order[normal_axis(m.root().integer("axis", -1), rank_of(x))], order.back());
  if (std::ranges::is_sorted(order)) return nullptr;
  return m.build("Transpose",
                 {m.build(m.root().op, {m.build("Transpose", {&x}, {{"perm", order}})})},
                 {{"perm", order}});
}

Edge* length_as_sum_of_squares(const Match& m) {
  std::vector<Edge*> inputs = m.root().inputs();
  if (!is_float32(*inputs[0])) return nullptr;
  inputs[0] = m.build("Mul", {inputs[0], inputs[0]});
  return m.build("Sqrt", {m.build("ReduceSum", inputs, m.root().attributes)});
}

/// Axes that are apart have no kernel, but little is left of the work once the last is done.
Edge* reduction_of_rows_first(const Match& m) {
  const Node& node = m.root();
  Edge& x = *node.input(0);
  const int64_t rank = rank_of(x);
  const auto stated = integers_of(node, 1, "axes");
  if (!is_float32(x) || rank < 3 || !stated || stated->empty() || x.type.shape->back() == 1)
    return nullptr;
  const Ints axes = normal_axes(*stated, rank);
  Ints last_axes;
  for (int64_t axis = rank - 1; std::ranges::count(axes, axis) > 0; --axis)
    last_axes.push_back(axis);
  if (last_axes.empty() || last_axes.size() == axes.size()) return nullptr;
  std::vector<Edge*> inputs = node.inputs();
  inputs[0] = node.input(1) != nullptr ? m.build(node.op, {&x, m.integers(last_axes, "axes")})
                                       : m.build(node.op, {&x}, {{"axes", last_axes}});
  return m.build(node.op, inputs, node.attributes);
}

/// With each channel repeated for each of its filters, the layer is an ordinary depthwise one.
Edge* multiplier_as_repeated_channels(const Match& m) {
  const Node& node = m.root();
  const Shape& filters = node.input(1)->constant->shape();
  const int64_t groups = node.integer("group", 1);
  Edge& x = *node.input(0);
  // From there on, a group's filters fill the vectors of a product.
  constexpr int64_t kManyFilters = 16;
  if (!is_float32(x) || rank_of(x) < 3 || groups < 2 || (*x.type.shape)[1] != groups ||
      filters.size() < 3 || filters[1] != 1 || filters[0] % groups != 0 || filters[0] <= groups ||
      filters[0] / groups >= kManyFilters)
    return nullptr;
  Ints channels(filters[0]);
  for (int64_t i = 0; i < filters[0]; ++i) channels[i] = i / (filters[0] / groups);
  std::vector<Edge*> inputs = node.inputs();
  inputs[0] = m.build("Gather", {&x, m.integers(channels, "channels")}, {{"axis", int64_t{1}}});
  Attributes attributes = node.attributes;
  attributes.set({"group", filters[0]});
  return m.build("Conv", inputs, attributes);
}

/// A column times a row, as positions times the frequencies of a rotary embedding.
Edge* outer_product_as_formula(const Match& m) {
  Edge& column = *m.root().input(0);
  Edge& row = *m.root().input(1);
  if (!is_float32(row) || row.constant || rank_of(column) < 2 || rank_of(row) < 2 ||
      column.type.shape->back() != 1 || row.type.shape->rbegin()[1] != 1)
    return nullptr;
  return m.build("Mul", {&column, &row});
}

/// PyTorch writes a group norm as an instance norm of the groups, between two Reshapes.
Rule group_norm() {
  const Pattern x;
  const Pattern grouped("Reshape", {x});
  const Pattern norm("InstanceNormalization", {grouped, Pattern::constant(), Pattern::constant()});
  const Pattern restored("Reshape", {norm});
  const Pattern scale = Pattern::constant();
  const Pattern bias = Pattern::constant();
  return {restored * scale + bias, [=](const Match& m) -> Edge* {
            const Node& node = m.node(norm);
            if (!is_float32(*m[x]) || rank_of(*m[x]) < 3 || rank_of(*m[grouped]) < 3 ||
                !same_shape(*m[x], *m[restored]) || !is_all(node.input(1), 1) ||
                !is_all(node.input(2), 0))
              return nullptr;
            const Dims& shape = *m[x]->type.shape;
            const int64_t groups = node.input(1)->constant->size();
            const auto is_by_channel = [&](const Edge* edge) {
              return varies_only_along(*edge, *m[x], 1) && edge->constant->size() == shape[1];
            };
            if (m[grouped]->type.shape->front() != shape[0] || !is_by_channel(m[scale]) ||
                !is_by_channel(m[bias]) || groups == 0 || shape[1].number() % groups != 0)
              return nullptr;
            const auto flat = [&](const Edge* edge) {
              return m.constant(edge->constant->load().reshaped({shape[1].number()}), "channels");
            };
            return m.build("GroupNormalization", {m[x], flat(m[scale]), flat(m[bias])},
                           {{"num_groups", groups}, {"epsilon", node.real("epsilon", 1e-5F)}});
          }};
}

}  // namespace

void decompose_operators(Lowering& lowering) {
  const auto constant = Pattern::constant;
  apply_rules(lowering.top,
              {{{"BatchNormalization", {Pattern(), constant(), constant(), constant(), constant()}},
                batch_norm_as_formula},
               {{"AveragePool", {}}, padded_average_as_convolution},
               {{"Conv", {Pattern(), constant()}}, convolution_without_idle_taps},
               {{"Conv", {Pattern(), constant()}}, multiplier_as_repeated_channels},
               {{"MatMul", {}}, outer_product_as_formula},
               {{"ReduceL2", {}}, length_as_sum_of_squares},
               {{"ReduceSum", {}}, reduction_of_rows_first},
               {{"ReduceMean", {}}, reduction_of_rows_first},
               {{"ReduceMax", {}}, reduction_of_rows_first},
               {{"ReduceMin", {}}, reduction_of_rows_first},
               {{"Softmax", {}}, softmax_along_the_last_axis},
               {{"LogSoftmax", {}}, softmax_along_the_last_axis}});
  apply_rules(lowering.top, {group_norm()}, newest_opset(""));
}

}  // namespace onnxkit
