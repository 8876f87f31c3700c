// Converting tensors between element types, by the rules of ONNX's Cast.
#pragma once

#include "core/narrow_float.hpp"
#include "core/tensor.hpp"

namespace onnxkit {

/// Integers wrap around; floats are cut towards zero on their way to an integer, and NaN gives 0.
void cast_into(const Tensor& from, Tensor& to, Narrowing narrowing = {});

/// Returns `from` itself if it already has the type.
Tensor cast(const Tensor& from, DType dtype, Narrowing narrowing = {});

/// The elements, converted to `T`.
template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor converted = cast(tensor, kDTypeOf<T>);
  const std::span<const T> elements = converted.as<T>();
  return {elements.begin(), elements.end()};
}

/// The only element, converted to `T`.
template <class T>
T to_scalar(const Tensor& tensor) {
  require(tensor.size() == 1, "expected a single value, not {}", tensor);
  return cast(tensor, kDTypeOf<T>).template as<T>()[0];
}

}  // namespace onnxkit
