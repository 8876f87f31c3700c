// Putting values together, and their types, for sequences and control flow.
#pragma once

#include "core/tensor.hpp"
#include "core/type.hpp"

namespace onnxkit {

/// What is known about a value that has one type or the other.
Type either(const Type& a, const Type& b);

/// The tensors, of which there is at least one, along an axis that they have or that `stacks` adds.
Tensor join_tensors(const std::vector<Value>& items, int64_t axis, bool stacks);

/// Stacks a known number of tensors along a new axis as they come, so that none need be kept.
class Stack {
 public:
  Stack(const Tensor& like, int64_t axis, int64_t count);

  void put(int64_t position, const Tensor& item);
  /// Once each position has been put.
  const Tensor& tensor() const { return tensor_; }

 private:
  Shape item_shape_;
  Tensor tensor_;
  AxisSplit split_;
};

/// `count` positions of an axis from `first` on.
Tensor slice_of(const Tensor& tensor, int64_t axis, int64_t first, int64_t count);

/// One position of an axis, without that axis.
Tensor item_of(const Tensor& tensor, int64_t axis, int64_t position);

}  // namespace onnxkit
