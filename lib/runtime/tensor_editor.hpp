#pragma once

#include "core/tensor.hpp"

namespace onnxkit {

/// Changes a tensor where it stands, which a run does to each slot without allocating.
struct TensorEditor {
  /// The value, which becomes a tensor if it is none.
  static Tensor& tensor_in(Value& value) {
    return value.is_tensor() ? std::get<Tensor>(value) : value.emplace<Tensor>();
  }

  /// `size` is the product of `shape`.
  static void set_form(Tensor& tensor, DType dtype, const Shape& shape, int64_t size) {
    tensor.dtype_ = dtype;
    tensor.shape_ = shape;
    tensor.size_ = size;
  }

  static void set_memory(Tensor& tensor, void* data, std::shared_ptr<const void> owner = {}) {
    tensor.data_ = data;
    tensor.owner_ = std::move(owner);
  }

  static void share_memory(Tensor& tensor, const Tensor& other) {
    set_memory(tensor, other.data_, other.owner_);
  }

  /// Lets go of the elements. A tensor keeps its shape for the next run.
  static void release(Value& value) {
    if (auto* tensor = std::get_if<Tensor>(&value)) return set_memory(*tensor, nullptr);
    value = Value();
  }
};

}  // namespace onnxkit
