#include "core/weight.hpp"

namespace onnxkit {
namespace {

void unpack(std::string_view packed, Tensor& tensor) {
  const int bits = bit_width(tensor.dtype());
  const bool is_signed = tensor.dtype() == DType::Int4 || tensor.dtype() == DType::Int2;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    // A 6-bit element may lie in two bytes.
    const auto low = static_cast<std::uint8_t>(packed[i * bits / 8]);
    const auto high = static_cast<std::uint8_t>(packed[(i * bits + bits - 1) / 8]);
    const auto top = static_cast<std::uint8_t>((high << 8 | low) >> (i * bits % 8) << (8 - bits));
    raw<std::uint8_t>(tensor)[i] = (is_signed ? static_cast<std::int8_t>(top) : top) >> (8 - bits);
  }
}

void check_size(DType dtype, const Shape& shape, const Bytes& bytes) {
  require(dtype != DType::String, "strings cannot be stored as raw bytes");
  require(bytes.size() == stored_size(dtype, shape), "{}{} needs {} bytes, but {} are stored",
          dtype, shape, stored_size(dtype, shape), bytes.size());
}

}  // namespace

int64_t stored_size(DType dtype, const Shape& shape) {
  return ceil_div(checked_multiply(element_count(shape), bit_width(dtype)), 8);
}

Bytes to_stored(const Tensor& tensor) {
  require(tensor.dtype() != DType::String, "strings cannot be stored as raw bytes");
  const int bits = bit_width(tensor.dtype());
  if (bits >= 8) return {{raw<char>(tensor), tensor.byte_size()}, std::make_shared<Tensor>(tensor)};
  std::string packed(stored_size(tensor.dtype(), tensor.shape()), '\0');
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int shifted = (raw<std::uint8_t>(tensor)[i] & ((1 << bits) - 1)) << (i * bits % 8);
    packed[i * bits / 8] |= static_cast<char>(shifted);
    packed[(i * bits + bits - 1) / 8] |= static_cast<char>(shifted >> 8);
  }
  return Bytes::of(std::move(packed));
}

Tensor from_stored(DType dtype, Shape shape, const Bytes& bytes) {
  require(dtype != DType::Undefined, "the tensor has no element type");
  check_size(dtype, shape, bytes);
  const bool aligned = std::bit_cast<std::uintptr_t>(bytes.view.data()) % element_size(dtype) == 0;
  if (aligned && bit_width(dtype) >= 8 && dtype != DType::Bool) {
    return {dtype, std::move(shape), const_cast<char*>(bytes.view.data()), bytes.owner};
  }
  Tensor tensor = uninitialized(dtype, std::move(shape));
  if (bit_width(dtype) < 8) {
    unpack(bytes.view, tensor);
  } else if (dtype == DType::Bool) {
    // A file may hold any byte, and C++ allows a bool only two.
    std::ranges::transform(bytes.view, raw<bool>(tensor), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes.view, raw<char>(tensor));
  }
  return tensor;
}

Weight::Weight(Tensor tensor)
    : Weight(Source{
          tensor.dtype(), tensor.shape(), {}, [held = std::move(tensor)] { return held; }}) {}

Weight Weight::stored(DType dtype, Shape shape, std::function<Bytes()> fetch) {
  return Weight(Source{dtype, std::move(shape), std::move(fetch), {}});
}

Weight Weight::computed(DType dtype, Shape shape, std::function<Tensor()> compute) {
  return Weight(Source{dtype, std::move(shape), {}, std::move(compute)});
}

Weight Weight::with_panels(Packing packing, std::function<Panels()> fetch) const {
  return Weight(
      Source{dtype(), shape(), source_->fetch, source_->compute, packing, std::move(fetch)});
}

Tensor Weight::load() const {
  return source_->fetch ? from_stored(dtype(), shape(), source_->fetch()) : source_->compute();
}

Bytes Weight::bytes() const {
  Bytes content = source_->fetch ? source_->fetch() : to_stored(source_->compute());
  check_size(dtype(), shape(), content);
  return content;
}

}  // namespace onnxkit
