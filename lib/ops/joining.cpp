#include "ops/joining.hpp"

#include "core/strided.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

struct Rows {
  int64_t offset, step;
};

/// A loop takes or gives one row at each turn, which is not worth planning a walk for.
void copy_rows(int64_t count, int64_t length, const Tensor& from, Rows source, Tensor& to,
               Rows target) {
  if (count == 1) return copy_elements(from, source.offset, to, target.offset, length);
  copy_box({count, length}, from, {{source.step, 1}, source.offset}, to,
           {{target.step, 1}, target.offset});
}

Tensor cut_out(const Tensor& tensor, int64_t axis, int64_t first, int64_t count, Shape shape) {
  const AxisSplit split = split_at(tensor.shape(), axis);
  const int64_t length = count * split.inner;
  Tensor part = uninitialized(tensor.dtype(), std::move(shape));
  copy_rows(split.outer, length, tensor, {first * split.inner, split.size * split.inner}, part,
            {0, length});
  return part;
}

}  // namespace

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
  if (stacks) {
    Stack stack(first, axis, std::ssize(items));
    for (int64_t i = 0; i < std::ssize(items); ++i) stack.put(i, items[i].tensor());
    return stack.tensor();
  }
  axis = normal_axis(axis, first.rank());
  Shape shape = first.shape();
  shape[axis] = 0;
  for (const Value& item : items) {
    Shape part = item.tensor().shape();
    if (part.size() == shape.size())
      part[axis] = shape[axis] = checked_add(shape[axis], part[axis]);
    require(item.tensor().dtype() == first.dtype() && part == shape, "{} cannot be joined with {}",
            item.tensor(), first);
  }
  Tensor joined = uninitialized(first.dtype(), shape);
  const AxisSplit split = split_at(shape, axis);
  int64_t offset = 0;
  for (const Value& item : items) {
    const int64_t length = item.tensor().shape()[axis] * split.inner;
    copy_rows(split.outer, length, item.tensor(), {0, length}, joined,
              {offset, split.size * split.inner});
    offset += length;
  }
  return joined;
}

Stack::Stack(const Tensor& like, int64_t axis, int64_t count) : item_shape_(like.shape()) {
  axis = normal_axis(axis, like.rank() + 1);
  Shape shape = item_shape_;
  shape.push_back(count);
  std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());
  tensor_ = uninitialized(like.dtype(), shape);
  split_ = split_at(shape, axis);
}

void Stack::put(int64_t position, const Tensor& item) {
  require(item.dtype() == tensor_.dtype() && item.shape() == item_shape_,
          "{} cannot be joined with {}{}", item, tensor_.dtype(), item_shape_);
  copy_rows(split_.outer, split_.inner, item, {0, split_.inner}, tensor_,
            {position * split_.inner, split_.size * split_.inner});
}

Tensor slice_of(const Tensor& tensor, int64_t axis, int64_t first, int64_t count) {
  Shape shape = tensor.shape();
  shape[axis] = count;
  return cut_out(tensor, axis, first, count, std::move(shape));
}

Tensor item_of(const Tensor& tensor, int64_t axis, int64_t position) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + axis);
  return cut_out(tensor, axis, position, 1, std::move(shape));
}

}  // namespace onnxkit
