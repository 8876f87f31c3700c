#include "ops/joining.hpp"

#include "core/strided.hpp"
#include "ops/axes.hpp"

namespace onnxkit {

Type either(const Type& a, const Type& b) {
  if (a.dtype == DType::Undefined || b.dtype == DType::Undefined) {
    const Type& typed = a.dtype != DType::Undefined ? a : b;
    return {typed.dtype, {}, typed.containers};
  }
  // An optional that holds something is simply that value.
  Type type{a.dtype, {}, a.containers.size() < b.containers.size() ? b.containers : a.containers};
  require(a.dtype == b.dtype, "a value is either {} or {}", a, b);
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return type;
  type.shape = a.shape;
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*type.shape)[axis] = Dim::unknown();
  }
  return type;
}

Tensor join_tensors(const std::vector<Value>& items, int64_t axis, bool stacks) {
  require(!items.empty(), "an empty sequence cannot be joined");
  const Tensor& first = items[0].tensor();
  axis = normal_axis(axis, first.rank() + (stacks ? 1 : 0));
  const auto shape_of = [&](const Tensor& item) {
    Shape shape = item.shape();
    if (stacks && axis <= item.rank()) shape.insert(shape.begin() + axis, 1);
    return shape;
  };
  Shape shape = shape_of(first);
  shape[axis] = 0;
  for (const Value& item : items) {
    Shape part = shape_of(item.tensor());
    if (part.size() == shape.size())
      part[axis] = shape[axis] = checked_add(shape[axis], part[axis]);
    require(part == shape, "{} cannot be joined with {}", item.tensor(), first);
  }
  Tensor joined = uninitialized(first.dtype(), shape);
  Placement target{dense_strides(shape)};
  for (const Value& item : items) {
    const Shape box = shape_of(item.tensor());
    copy_box(box, item.tensor(), {dense_strides(box)}, joined, target);
    target.offset += box[axis] * target.strides[axis];
  }
  return joined;
}

Tensor slice_of(const Tensor& tensor, int64_t axis, int64_t first, int64_t count) {
  Shape shape = tensor.shape();
  const Strides strides = dense_strides(shape);
  shape[axis] = count;
  Tensor slice = uninitialized(tensor.dtype(), shape);
  copy_strided(tensor, {strides, first * strides[axis]}, slice);
  return slice;
}

Tensor item_of(const Tensor& tensor, int64_t axis, int64_t position) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + axis);
  return slice_of(tensor, axis, position, 1).reshaped(shape);
}

}  // namespace onnxkit
