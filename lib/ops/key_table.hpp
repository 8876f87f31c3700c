#pragma once

#include <unordered_map>

#include "core/tensor.hpp"

namespace onnxkit {

/// Finds strings or numbers among keys. NaN finds NaN, and of equal keys the last counts.
class KeyTable {
 public:
  explicit KeyTable(const Tensor& keys);

  /// For each element, its position among the keys, or -1.
  Ints positions_of(const Tensor& x) const;

 private:
  Tensor keys_;
  /// These are views of `keys_`.
  std::unordered_map<std::string_view, int64_t> strings_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

}  // namespace onnxkit
