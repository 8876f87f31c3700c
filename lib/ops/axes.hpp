// Axes and indices, which may count from the back.
#pragma once

#include "core/tensor.hpp"

namespace onnxkit {

inline int64_t normal_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

/// Apart, since `require` would make a loop over indices keep each of them in memory.
[[noreturn, gnu::noinline]] inline void refuse_index(int64_t index, int64_t size) {
  fail("index {} is out of range for an axis of size {}", index, size);
}

inline int64_t normal_index(int64_t index, int64_t size) {
  const int64_t normal = index < 0 ? index + size : index;
  if (static_cast<std::uint64_t>(normal) >= static_cast<std::uint64_t>(size))
    refuse_index(index, size);
  return normal;
}

/// An element of an int32 or int64 tensor, as an index into an axis of this size.
inline int64_t index_at(const Tensor& indices, int64_t i, int64_t size) {
  return normal_index(
      indices.dtype() == DType::Int32 ? raw<std::int32_t>(indices)[i] : raw<int64_t>(indices)[i],
      size);
}

/// Keeps the order. Refuses an axis that is given twice.
inline Ints normal_axes(Ints axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = normal_axis(axis, rank);
    require(!seen[axis], "axis {} is given twice", axis);
    seen[axis] = true;
  }
  return axes;
}

inline Ints all_axes(int64_t rank) {
  Ints axes(rank);
  for (int64_t axis = 0; axis < rank; ++axis) axes[axis] = axis;
  return axes;
}

inline bool contains(const Ints& axes, int64_t axis) {
  return std::ranges::find(axes, axis) != axes.end();
}

}  // namespace onnxkit
