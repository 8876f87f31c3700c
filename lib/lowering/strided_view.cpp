#include "lowering/strided_view.hpp"

#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/layout.hpp"
#include "ops/table.hpp"
#include "passes/facts.hpp"

namespace onnxkit {
namespace {

using MaybeView = std::optional<StridedView>;

/// Possible where each new axis lies within a stretch of old ones that is evenly spaced.
MaybeView reshaped(StridedView view, const Dims& shape) {
  Dims strides(shape.size(), 0);
  size_t old = view.shape.size();
  Dim left = 1;  // of the stretch
  Dim stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    while (left == 1 || floor_div(left, shape[axis]) * shape[axis] != left) {
      if (old == 0) return std::nullopt;
      if (view.shape[--old] == 1) continue;
      if (left == 1) stride = view.strides[old];
      if (view.strides[old] != stride * left) return std::nullopt;
      left = left * view.shape[old];
    }
    strides[axis] = stride;
    stride = stride * shape[axis];
    left = floor_div(left, shape[axis]);
  }
  view.shape = shape;
  view.strides = strides;
  return view;
}

/// [batch, heads, group, rows, columns], repeated along the group, as [batch, heads * group, ...].
MaybeView grouped(StridedView view, const Dims& shape) {
  const Dims& old = view.shape;
  if (old.size() != 5 || view.strides[2] != 0 || !old[2].is_number() ||
      shape != Dims{old[0], old[1] * old[2], old[3], old[4]})
    return std::nullopt;
  view.group = old[2].number();
  view.strides.erase(view.strides.begin() + 2);
  view.shape = shape;
  return view;
}

MaybeView expanded(StridedView view, const Dims& shape) {
  view.strides.insert(view.strides.begin(), shape.size() - view.shape.size(), 0);
  view.shape.insert(view.shape.begin(), shape.size() - view.shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.shape[axis] == shape[axis]) continue;
    if (view.shape[axis] != 1) return std::nullopt;
    view.strides[axis] = 0;
  }
  view.shape = shape;
  return view;
}

MaybeView cut(StridedView view, const Edge& edge) {
  const Node& node = *edge.producer;
  const int64_t axis = normal_axis(node.integer("axis", 0), std::ssize(view.shape));
  if (node.op == "Split") {
    for (size_t i = 0; &node.output(i) != &edge; ++i)
      view.offset = view.offset + (*node.output(i).type.shape)[axis] * view.strides[axis];
  } else {
    const auto index = scalar_value(node.input(1));
    if (!index || rank_of(*node.input(1)) != 0 || !view.shape[axis].is_number())
      return std::nullopt;
    view.offset = view.offset + view.strides[axis] * normal_index(static_cast<int64_t>(*index),
                                                                  view.shape[axis].number());
    view.strides.erase(view.strides.begin() + axis);
  }
  view.shape = *edge.type.shape;
  return view;
}

/// Possible where it goes forwards along axes of fixed sizes.
MaybeView sliced(StridedView view, const Edge& edge) {
  const Node& node = *edge.producer;
  const auto starts = integers_of(node, 1, "starts");
  const auto axes = integers_of(node, 3, "axes");
  const auto steps = integers_of(node, 4);
  if (!starts || !axes || !steps || is_doubtful(node)) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(*starts); ++i) {
    const int64_t axis = axes->empty() ? i : normal_axis(axes->at(i), std::ssize(view.shape));
    const int64_t step = steps->empty() ? 1 : steps->at(i);
    if (!view.shape.at(axis).is_number()) return std::nullopt;
    const int64_t size = view.shape[axis].number();
    if (step < 1 || step > size) return std::nullopt;
    const int64_t start = std::clamp((*starts)[i], -size, size);
    view.offset = view.offset + view.strides[axis] * (start < 0 ? start + size : start);
    view.strides[axis] = view.strides[axis] * step;
  }
  view.shape = *edge.type.shape;
  return view;
}

MaybeView trace(Edge& edge, int steps);

MaybeView through_producer(Edge& edge, int steps) {
  const Node& node = *edge.producer;
  const Operator* op = find_operator(node);
  if (op == nullptr || node.checks_data || node.input(0) == nullptr || node.opset < 7)
    return std::nullopt;
  const size_t source = node.op == "Mul" && node.input(0)->constant ? 1 : 0;
  MaybeView view = trace(*node.input(source), steps - 1);
  if (!view) return view;
  const Dims& shape = *edge.type.shape;
  if (node.op == "Mul" || node.op == "Div") {
    const auto factor = scalar_value(node.input(1 - source));
    if (!factor || shape != view->shape) return std::nullopt;
    view->scale *= node.op == "Mul" ? *factor : 1 / *factor;
    return view;
  }
  if (node.op == "Transpose") {
    const Ints order = permutation_of(node, std::ssize(shape));
    if (view->group > 1 && order[1] != 1) return std::nullopt;
    view->strides = permuted(view->strides, order);
    view->shape = shape;
    return view;
  }
  if (view->group > 1) return std::nullopt;
  if (node.op == "Expand") return expanded(*view, shape);
  if (node.op == "Slice") return sliced(*view, edge);
  if (node.op == "Split" || node.op == "Gather") return cut(*view, edge);
  if (!op->is(View)) return std::nullopt;
  const MaybeView plain = reshaped(*view, shape);
  return plain ? plain : grouped(*view, shape);
}

MaybeView trace(Edge& edge, int steps) {
  const MaybeView itself = StridedView::dense(edge);
  const MaybeView further = itself && steps > 0 && edge.producer != nullptr
                                ? through_producer(edge, steps)
                                : std::nullopt;
  return further ? further : itself;
}

}  // namespace

MaybeView StridedView::dense(Edge& edge) {
  if (!is_float32(edge) || !edge.type.shape || std::ranges::count(*edge.type.shape, 0) > 0)
    return std::nullopt;
  StridedView view{&edge, *edge.type.shape, {}};
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    view.strides.push_back(product(std::span(view.shape).subspan(axis + 1)));
  return view;
}

MaybeView StridedView::traced(Edge& edge, int steps) { return trace(edge, steps); }

MaybeView StridedView::by_rows(Edge& edge) {
  MaybeView view = traced(edge);
  if (view && view->strides.back() == 1 && view->scale == 1 && view->group == 1) return view;
  return dense(edge);
}

FourSteps broadcast_steps(const Shape& shape) {
  FourSteps steps{};
  int64_t step = 1;
  for (size_t from_end = 0; from_end < shape.size(); ++from_end) {
    const int64_t size = shape.rbegin()[from_end];
    if (size != 1) steps.at(3 - from_end) = std::exchange(step, step * size);
  }
  return steps;
}

}  // namespace onnxkit
