// Shapes whose sizes may be symbolic.
#pragma once

#include "core/dim.hpp"

namespace onnxkit {

using Dims = std::vector<Dim>;

Dims to_dims(std::span<const int64_t> numbers);
/// Nothing unless every size is a number.
std::optional<Shape> to_numbers(const Dims& dims);
Dims unknown_dims(size_t rank);
Dim product(std::span<const Dim> dims);
/// NumPy's rule.
Dims broadcast(const Dims& a, const Dims& b);
/// The same for equal shapes only.
std::string key_of(const Dims& dims);

/// "[batch,3,224,224]"
std::string to_string(const Dims& dims);

}  // namespace onnxkit
