#include "support/tensors.hpp"

#include <random>

#include "core/type.hpp"

namespace onnxkit::test {
namespace {

MATCHER_P2(agrees, expected, tolerance, "agrees with " + testing::PrintToString(expected)) {
  const auto why = difference(arg, expected, tolerance);
  *result_listener << why.value_or("");
  return !why;
}

}  // namespace

Tensor random_floats(Shape shape, unsigned seed) {
  std::mt19937 random(seed);
  Tensor tensor(DType::Float32, std::move(shape));
  for (float& element : tensor.as<float>())
    element = static_cast<float>(random() >> 8) * 0x1p-23F - 1;
  return tensor;
}

testing::Matcher<const Value&> agrees_with(const Value& expected, Tolerance tolerance) {
  return agrees(expected, tolerance);
}

}  // namespace onnxkit::test

namespace onnxkit {

void PrintTo(const Value& value, std::ostream* out) { *out << to_string(type_of(value)); }
void PrintTo(const Tensor& tensor, std::ostream* out) { *out << to_string(tensor); }

}  // namespace onnxkit
