#include "core/dims.hpp"

#include "core/text.hpp"

namespace onnxkit {

Dims to_dims(std::span<const int64_t> numbers) { return {numbers.begin(), numbers.end()}; }

std::optional<Shape> to_numbers(const Dims& dims) {
  Shape numbers;
  numbers.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.is_number()) return std::nullopt;
    numbers.push_back(dim.number());
  }
  return numbers;
}

Dims unknown_dims(size_t rank) {
  Dims dims(rank);
  std::ranges::generate(dims, Dim::unknown);
  return dims;
}

Dim product(std::span<const Dim> dims) {
  Dim total = 1;
  for (const Dim& dim : dims) total = total * dim;
  return total;
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result(std::max(a.size(), b.size()), 1);
  std::ranges::copy(a, result.end() - std::ssize(a));
  auto size = result.end() - std::ssize(b);
  try {
    for (const Dim& other : b) {
      *size = broadcast(*size, other);
      ++size;
    }
  } catch (const Error&) {
    fail("the shapes {} and {} do not broadcast", a, b);
  }
  return result;
}

std::string key_of(const Dims& dims) {
  std::string key;
  for (const Dim& dim : dims) key += dim.key() + ',';
  return key;
}

std::string to_string(const Dims& dims) {
  std::vector<std::string> sizes;
  for (const Dim& dim : dims) sizes.push_back(to_string(dim));
  return "[" + join(sizes, ",") + "]";
}

}  // namespace onnxkit
