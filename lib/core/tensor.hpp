// What the library itself needs of tensors, beyond the public class.
#pragma once

#include <algorithm>

#include "core/dtype.hpp"
#include "onnxkit/tensor.hpp"

namespace onnxkit {

using Ints = std::vector<int64_t>;

/// "[1,3,224,224]"
std::string to_string(std::span<const int64_t> shape);

/// "float32[1,3,224,224]"
std::string to_string(const Tensor& tensor);

/// The product of the sizes. Refuses negative sizes and overflow.
int64_t element_count(std::span<const int64_t> shape);

/// A tensor whose every element the caller goes on to write.
Tensor uninitialized(DType dtype, Shape shape);

template <class T>
Tensor tensor_of(Shape shape, const std::vector<T>& elements) {
  Tensor tensor = uninitialized(kDTypeOf<T>, std::move(shape));
  require(tensor.size() == std::ssize(elements), "{} elements do not fill {}", elements.size(),
          tensor);
  std::ranges::copy(elements, tensor.as<T>().begin());
  return tensor;
}

template <class T>
Tensor vector_of(const std::vector<T>& elements) {
  return tensor_of<T>({std::ssize(elements)}, elements);
}

template <class T>
Tensor scalar_of(T element) {
  return tensor_of<T>({}, {std::move(element)});
}

/// The elements, with no check of their type: for use under dispatch_width.
template <class T>
T* raw(Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}
template <class T>
const T* raw(const Tensor& tensor) {
  return static_cast<const T*>(tensor.data());
}

/// Copies `count` elements between tensors of one type.
void copy_elements(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset,
                   int64_t count);

/// Whether type, shape and every bit agree.
bool identical(const Tensor& a, const Tensor& b);

/// A shape split around the axes [first, last): a tensor is `outer` blocks of `size` by `inner`.
struct AxisSplit {
  int64_t outer, size, inner;

  /// Where one of the `outer * inner` lines along the axis starts.
  int64_t start_of(int64_t line) const { return line / inner * size * inner + line % inner; }
};
AxisSplit split_at(const Shape& shape, int64_t first, int64_t last);
inline AxisSplit split_at(const Shape& shape, int64_t axis) {
  return split_at(shape, axis, axis + 1);
}

}  // namespace onnxkit

template <>
struct fmt::formatter<onnxkit::Shape> : onnxkit::TextFormatter {
  auto format(const onnxkit::Shape& shape, fmt::format_context& context) const {
    return write(onnxkit::to_string(shape), context);
  }
};
