#include "core/tensor.hpp"

#include <cstring>

#include "core/limits.hpp"

namespace onnxkit {

std::string to_string(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t size : shape) text += (text.size() > 1 ? "," : "") + std::to_string(size);
  return text + "]";
}

std::string to_string(const Tensor& tensor) { return str("{}{}", tensor.dtype(), tensor.shape()); }

int64_t element_count(std::span<const int64_t> shape) {
  require_plausible_rank(shape.size());
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", to_string(shape));
    // The other sizes of an empty tensor must fit too, since they make its strides.
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count)) {
      fail("the shape {} has too many elements", to_string(shape));
    }
    empty = empty || size == 0;
  }
  return empty ? 0 : count;
}

Tensor uninitialized(DType dtype, Shape shape) {
  require(dtype != DType::Undefined, "a tensor needs an element type");
  const int64_t count = element_count(shape);
  const std::shared_ptr<void> memory = allocate(checked_multiply(count, element_size(dtype)));
  if (dtype != DType::String) return {dtype, std::move(shape), memory.get(), memory};

  auto* strings = static_cast<std::string*>(memory.get());
  std::uninitialized_default_construct_n(strings, count);
  const auto destroy = [memory, count](std::string* first) { std::destroy_n(first, count); };
  return {dtype, std::move(shape), strings, std::shared_ptr<std::string>(strings, destroy)};
}

Tensor::Tensor(DType dtype, Shape shape) : Tensor(uninitialized(dtype, std::move(shape))) {
  if (dtype != DType::String) std::memset(data_, 0, byte_size());
}

Tensor::Tensor(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(data),
      owner_(std::move(owner)) {}

size_t Tensor::byte_size() const { return size_ * element_size(dtype_); }

Tensor Tensor::reshaped(Shape shape) const {
  Tensor result(dtype_, std::move(shape), data_, owner_);
  require(result.size_ == size_, "{} cannot be reshaped to {}", shape_, result.shape_);
  return result;
}

Tensor Tensor::clone() const {
  Tensor copy = uninitialized(dtype_, shape_);
  copy_elements(*this, 0, copy, 0, size_);
  return copy;
}

void Tensor::expect(DType dtype) const {
  require(dtype == dtype_, "expected a tensor of {}, not {}", dtype, dtype_);
}

void copy_elements(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset,
                   int64_t count) {
  require(from.dtype() == to.dtype(), "the types {} and {} differ", from.dtype(), to.dtype());
  dispatch_width(from.dtype(), [&]<class T>() {
    std::copy_n(raw<T>(from) + from_offset, count, raw<T>(to) + to_offset);
  });
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() == DType::String)
    return std::ranges::equal(a.as<std::string>(), b.as<std::string>());
  return a.size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

AxisSplit split_at(const Shape& shape, int64_t first, int64_t last) {
  const std::span sizes(shape);
  return {element_count(sizes.first(first)), element_count(sizes.subspan(first, last - first)),
          element_count(sizes.subspan(last))};
}

namespace {

template <class Kind>
const Kind& expect_kind(const Value& value, std::string_view wanted) {
  constexpr std::array kKinds = {"an empty optional", "a tensor", "a sequence", "a map"};
  const Kind* held = std::get_if<Kind>(&value);
  if (held == nullptr) fail("expected {}, not {}", wanted, kKinds.at(value.index()));
  return *held;
}

}  // namespace

const Tensor& Value::tensor() const { return expect_kind<Tensor>(*this, "a tensor"); }
const Sequence& Value::sequence() const { return expect_kind<Sequence>(*this, "a sequence"); }
const Map& Value::map() const { return expect_kind<Map>(*this, "a map"); }

}  // namespace onnxkit
