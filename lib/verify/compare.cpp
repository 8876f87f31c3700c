#include "verify/compare.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "core/type.hpp"

namespace onnxkit {
namespace {

template <class T, class Agree>
std::optional<std::string> mismatches(const std::vector<T>& actual, const std::vector<T>& expected,
                                      const Agree& agree) {
  int64_t count = 0;
  size_t first = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!agree(actual[i], expected[i]) && count++ == 0) first = i;
  }
  if (count == 0) return std::nullopt;
  const auto show = [](const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      return str("{:.8g}", value);
    } else {
      return str("{}", value);
    }
  };
  return printable(str("{} of {} values differ; at position {}, {} should be {}", count,
                       actual.size(), first, show(actual[first]), show(expected[first])));
}

std::vector<double> real_parts(Tensor tensor) {
  if (!kComplex.contains(tensor.dtype())) return to_vector<double>(tensor);
  const DType part = tensor.dtype() == DType::Complex64 ? DType::Float32 : DType::Float64;
  return to_vector<double>(Tensor(part, {2 * tensor.size()}, tensor.data()));
}

std::optional<std::string> tensor_difference(const Tensor& actual, const Tensor& expected,
                                             Tolerance tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return str("{} should be {}", actual, expected);
  }
  const auto exactly = [&]<class T>() {
    return mismatches(to_vector<T>(actual), to_vector<T>(expected), std::equal_to{});
  };
  if (actual.dtype() == DType::String) return exactly.operator()<std::string>();
  if (actual.dtype() == DType::UInt64) return exactly.operator()<std::uint64_t>();
  if (is_integer(actual.dtype()) || actual.dtype() == DType::Bool)
    return exactly.operator()<int64_t>();

  if (actual.dtype() == DType::BFloat16) tolerance.relative = std::max(tolerance.relative, 0x1p-6);
  return mismatches(real_parts(actual), real_parts(expected), [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
  });
}

}  // namespace

std::optional<std::string> difference(const Value& actual, const Value& expected,
                                      Tolerance tolerance) {
  if (actual.index() != expected.index()) {
    return str("{} should be {}", type_of(actual), type_of(expected));
  }
  if (actual.is_none()) return std::nullopt;
  if (actual.is_tensor()) return tensor_difference(actual.tensor(), expected.tensor(), tolerance);
  if (std::holds_alternative<Map>(actual)) {
    if (auto why = tensor_difference(actual.map().keys, expected.map().keys, tolerance)) {
      return "keys: " + *why;
    }
    return tensor_difference(actual.map().values, expected.map().values, tolerance);
  }
  const Sequence& items = actual.sequence();
  if (items.size() != expected.sequence().size()) {
    return str("the sequence's length {} should be {}", items.size(), expected.sequence().size());
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (auto why = difference(items[i], expected.sequence()[i], tolerance)) {
      return str("item {}: {}", i, *why);
    }
  }
  return std::nullopt;
}

}  // namespace onnxkit
