#pragma once

#include <functional>
#include <optional>

#include "core/bytes.hpp"
#include "core/panels.hpp"
#include "core/tensor.hpp"

namespace onnxkit {

/// Bytes that a tensor takes in a file, where types of under 8 bits are packed. 0 for strings.
int64_t stored_size(DType dtype, const Shape& shape);

/// A tensor's elements as files store them.
Bytes to_stored(const Tensor& tensor);

/// A view of `bytes` if they are aligned and not packed, otherwise a copy.
Tensor from_stored(DType dtype, Shape shape, const Bytes& bytes);

/// A constant tensor whose elements are fetched or computed only when asked for, and not kept.
/// This is what lets a model be inspected without reading its weights, and be converted one weight
/// at a time.
class Weight {
 public:
  Weight(Tensor tensor);
  static Weight stored(DType dtype, Shape shape, std::function<Bytes()> fetch);
  static Weight computed(DType dtype, Shape shape, std::function<Tensor()> compute);
  /// The same weight, which `fetch` gives as panels without the work of `load`.
  Weight with_panels(Packing packing, std::function<Panels()> fetch) const;

  DType dtype() const { return source_->dtype; }
  const Shape& shape() const { return source_->shape; }
  int64_t size() const { return element_count(shape()); }
  int64_t byte_size() const { return stored_size(dtype(), shape()); }

  /// The elements, which must not be written to.
  Tensor load() const;
  /// The elements as a file stores them; for a stored weight, without a copy.
  Bytes bytes() const;

  /// Whether `bytes` takes no work.
  bool is_stored() const { return source_->fetch != nullptr; }
  const std::optional<Packing>& packing() const { return source_->packing; }
  /// Only for a weight that has a packing.
  Panels panels() const { return source_->fetch_panels(); }
  /// The same for all copies of one weight.
  const void* identity() const { return source_.get(); }

 private:
  struct Source {
    DType dtype;
    Shape shape;
    std::function<Bytes()> fetch;
    std::function<Tensor()> compute;
    std::optional<Packing> packing{};
    std::function<Panels()> fetch_panels{};
  };
  explicit Weight(Source source) : source_(std::make_shared<const Source>(std::move(source))) {}

  std::shared_ptr<const Source> source_;
};

}  // namespace onnxkit
