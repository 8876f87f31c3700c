#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/copies.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

enum class Mode : std::uint8_t { Constant, Reflect, Edge, Wrap };

Mode mode_of(const Node& node) {
  return choice<Mode>(node, "mode", {"constant", "reflect", "edge", "wrap"});
}

/// What goes before each axis, and then what goes after each.
template <class Sizes>
Sizes full_pads(const Sizes& pads, const Ints& given_axes, int64_t rank) {
  const Ints axes =
      given_axes.empty() && !pads.empty() ? all_axes(rank) : normal_axes(given_axes, rank);
  require(pads.size() == 2 * axes.size(), "it needs {} pads, but has {}", 2 * axes.size(),
          pads.size());
  Sizes all(2 * rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    all[axes[i]] = pads[i];
    all[axes[i] + rank] = pads[i + axes.size()];
  }
  return all;
}

void infer_pad(Inference& in) {
  mode_of(in.node);
  in.expect_type(1, {DType::Int64});
  if (in.dtype(0) != DType::Undefined) in.expect_type(2, {in.dtype(0)});
  const int64_t rank = in.rank(0);
  in.set_shape(0, unknown_dims(rank));
  const auto axes = in.integers(3, "axes");
  if (!axes) return;
  const Dims pads = full_pads(
      in.has(1) ? in.elements(1) : to_dims(in.node.attributes.get<Ints>("pads")), *axes, rank);
  Dims shape = in.shape(0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    shape[axis] = shape[axis] + pads[axis] + pads[axis + rank];
    if (!pads[axis].is_known() || !pads[axis + rank].is_known()) shape[axis] = Dim::unknown();
  }
  in.set_shape(0, shape);
}

/// Which of `size` elements stands at a position outside them.
int64_t source_of(int64_t position, int64_t size, Mode mode) {
  if (mode == Mode::Edge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == Mode::Wrap ? size : 2 * size - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

/// Fills the margins from the box that is already in place, one axis after another.
void extend(Tensor& y, const Shape& box, const Ints& starts, Mode mode) {
  for (int64_t axis = y.rank() - 1; axis >= 0; --axis) {
    const AxisSplit split = split_at(y.shape(), axis);
    Shape slice = y.shape();
    std::copy_n(box.begin(), axis, slice.begin());
    slice[axis] = 1;
    const Strides strides = dense_strides(y.shape());
    int64_t origin = 0;
    for (int64_t outer = 0; outer < axis; ++outer) origin += starts[outer] * strides[outer];
    for (int64_t i = 0; i < split.size; ++i) {
      if (i == starts[axis]) i += box[axis];
      if (i == split.size) break;
      const int64_t source = starts[axis] + source_of(i - starts[axis], box[axis], mode);
      copy_box(slice, y, {strides, origin + source * split.inner}, y,
               {strides, origin + i * split.inner});
    }
  }
}

Launch prepare_pad(const Call& call) {
  const Tensor& x = call.in(0);
  Tensor& y = call.out();
  const Mode mode = mode_of(call.node);
  const Ints pads = full_pads(call.integers(1, "pads"), call.integers(3, "axes"), x.rank());
  // Negative pads cut first; what is left is the box.
  Shape box = x.shape();
  Ints starts(x.rank());
  Placement source{dense_strides(x.shape())};
  Placement target{dense_strides(y.shape())};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t cut = std::clamp<int64_t>(-pads[axis], 0, box[axis]);
    box[axis] = std::max<int64_t>(box[axis] - cut + std::min<int64_t>(pads[axis + x.rank()], 0), 0);
    starts[axis] = std::clamp<int64_t>(pads[axis], 0, y.shape()[axis]);
    source.offset += cut * source.strides[axis];
    target.offset += starts[axis] * target.strides[axis];
  }
  const Launch copy = prepare_copy(box, x, source, y, target, call.context.engine);
  if (mode != Mode::Constant) {
    require(element_count(box) > 0, "nothing is left to pad from");
    return in_turn({copy, [=, &y] { extend(y, box, starts, mode); }});
  }
  const auto stated = std::make_shared<const Tensor>(
      call.node.attributes.has("value") ? cast(scalar_of(call.node.real("value", 0)), x.dtype())
                                        : Tensor(x.dtype(), {}));
  const Tensor& filling = call.has(2) && call.in(2).size() > 0 ? call.in(2) : *stated;
  require(filling.size() == 1, "its constant value must be a scalar");
  const Launch fill = prepare_copy(y.shape(), filling, {Strides(y.rank(), 0)}, y, {target.strides},
                                   call.context.engine);
  return [stated, fill, copy] {
    fill();
    copy();
  };
}

}  // namespace

Operators padding_operators() {
  return {
      {.name = "Pad", .since = 2, .inputs = {1, 4}, .infer = infer_pad, .prepare = prepare_pad}};
}

}  // namespace onnxkit
