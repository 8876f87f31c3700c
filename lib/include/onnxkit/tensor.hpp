// The values that a model takes and gives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnxkit/export.hpp"

namespace onnxkit {

/// Element types, numbered as in ONNX. In memory, a type of under 8 bits takes a byte per element.
enum class DType : std::uint8_t {
  Undefined,
  Float32,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

/// The type's name in NumPy's style, such as "float32".
ONNXKIT_API std::string_view to_string(DType dtype);

/// The element type that the C++ type `T` holds.
template <class T>
inline constexpr DType kDTypeOf = DType::Undefined;
// clang-format off
template <> inline constexpr DType kDTypeOf<float> = DType::Float32;
template <> inline constexpr DType kDTypeOf<double> = DType::Float64;
template <> inline constexpr DType kDTypeOf<std::int8_t> = DType::Int8;
template <> inline constexpr DType kDTypeOf<std::int16_t> = DType::Int16;
template <> inline constexpr DType kDTypeOf<std::int32_t> = DType::Int32;
template <> inline constexpr DType kDTypeOf<std::int64_t> = DType::Int64;
template <> inline constexpr DType kDTypeOf<std::uint8_t> = DType::UInt8;
template <> inline constexpr DType kDTypeOf<std::uint16_t> = DType::UInt16;
template <> inline constexpr DType kDTypeOf<std::uint32_t> = DType::UInt32;
template <> inline constexpr DType kDTypeOf<std::uint64_t> = DType::UInt64;
template <> inline constexpr DType kDTypeOf<bool> = DType::Bool;
template <> inline constexpr DType kDTypeOf<std::string> = DType::String;
// clang-format on

using Shape = std::vector<std::int64_t>;

/// A dense array in row-major order. Copies of a tensor share its elements.
class ONNXKIT_API Tensor {
 public:
  /// No tensor: the type is Undefined and there are no elements.
  Tensor() = default;
  /// A tensor of zeros.
  Tensor(DType dtype, Shape shape);
  /// A view of the caller's memory, which must be aligned for `dtype`, and must stay valid for as
  /// long as the tensor is used, or be kept alive by `owner`.
  Tensor(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner = {});

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::int64_t rank() const { return static_cast<std::int64_t>(shape_.size()); }
  /// The number of elements.
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const;

  void* data() { return data_; }
  const void* data() const { return data_; }

  /// The elements. Throws an Error unless they are of type `T`.
  template <class T>
  std::span<T> as() {
    expect(kDTypeOf<T>);
    return {static_cast<T*>(data_), static_cast<std::size_t>(size_)};
  }
  template <class T>
  std::span<const T> as() const {
    expect(kDTypeOf<T>);
    return {static_cast<const T*>(data_), static_cast<std::size_t>(size_)};
  }

  /// The same elements under another shape.
  Tensor reshaped(Shape shape) const;
  /// A tensor with its own copy of the elements.
  Tensor clone() const;

 private:
  friend struct TensorEditor;
  void expect(DType dtype) const;

  DType dtype_ = DType::Undefined;
  Shape shape_;
  std::int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// A tensor whose element type is known to the compiler.
template <class T>
class TensorOf : public Tensor {
 public:
  TensorOf() = default;
  /// A view of the caller's memory.
  TensorOf(Shape shape, T* data) : Tensor(kDTypeOf<T>, std::move(shape), data) {}
  /// A copy of `values`, cut or padded with zeros to fill the shape.
  TensorOf(Shape shape, std::initializer_list<T> values) : Tensor(kDTypeOf<T>, std::move(shape)) {
    auto value = values.begin();
    for (T& element : elements()) element = value != values.end() ? *value++ : T{};
  }
  /// Throws an Error unless the elements are of type `T`.
  explicit TensorOf(const Tensor& tensor) : Tensor(tensor) { elements(); }

  std::span<T> elements() { return as<T>(); }
  std::span<const T> elements() const { return as<T>(); }
};

struct Value;

/// An optional that holds nothing. One that holds something is simply that value.
struct None {};

using Sequence = std::vector<Value>;

/// Two one-dimensional tensors of equal length.
struct Map {
  Tensor keys;
  Tensor values;
};

/// Anything that flows through a model.
struct Value : std::variant<None, Tensor, Sequence, Map> {
  using variant::variant;

  bool is_none() const { return std::holds_alternative<None>(*this); }
  bool is_tensor() const { return std::holds_alternative<Tensor>(*this); }

  /// Each of these throws an Error if the value is of another kind.
  ONNXKIT_API const Tensor& tensor() const;
  ONNXKIT_API const Sequence& sequence() const;
  ONNXKIT_API const Map& map() const;
};

struct NamedValue {
  std::string name;
  Value value;
};

}  // namespace onnxkit
