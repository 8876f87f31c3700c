#include "api/fit_input.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "verify/compare.hpp"

namespace onnxkit {
namespace {

bool fits(const Dims& wanted, const Shape& shape) {
  return std::ranges::equal(wanted, shape, [](const Dim& size, int64_t actual) {
    return !size.is_number() || size == actual;
  });
}

std::string shape_hint(const Dims& wanted, Shape shape) {
  const bool batched = shape.size() == 4;
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  constexpr const char* kOtherwise = "onnxkit inspect shows what the model takes";
  if (shape.size() != 4) return kOtherwise;
  if (fits(wanted, {shape[0], shape[3], shape[1], shape[2]}))
    return str("this looks channels-last; save it with x.transpose({})",
               batched ? "0, 3, 1, 2" : "2, 0, 1");
  if (fits(wanted, {shape[0], shape[2], shape[3], shape[1]}))
    return str("this looks channels-first; save it with x.transpose({})",
               batched ? "0, 2, 3, 1" : "1, 2, 0");
  return fits(wanted, {shape[0], shape[1], shape[3], shape[2]}) ? "its last two axes look swapped"
                                                                : kOtherwise;
}

Tensor with_shape(const Edge& input, const Tensor& tensor, const std::string& file) {
  if (!input.type.shape || fits(*input.type.shape, tensor.shape())) return tensor;
  Shape batched = tensor.shape();
  batched.insert(batched.begin(), 1);
  if (!fits(*input.type.shape, batched)) {
    throw Error(str("input {} needs shape {}, but {} has {}", quote(input.name), *input.type.shape,
                    file, tensor.shape()),
                shape_hint(*input.type.shape, tensor.shape()));
  }
  note("added a batch axis to {}", file);
  return tensor.reshaped(batched);
}

Tensor with_type(const Edge& input, const Tensor& tensor, const std::string& file) {
  const DType wanted = input.type.dtype;
  if (wanted == DType::Undefined || wanted == tensor.dtype()) return tensor;
  const TypeSet others = kStrings | kComplex;
  if (others.contains(wanted) || others.contains(tensor.dtype())) {
    throw Error(
        str("input {} needs {}, but {} holds {}", quote(input.name), wanted, file, tensor.dtype()),
        "only numbers are converted; --text tokenises a text");
  }
  Tensor converted = cast(tensor, wanted);
  constexpr Tolerance kExact{.relative = 0, .absolute = 0};
  // Comparing both ways catches a wrap-around that would wrap back.
  if (!is_float(wanted) &&
      (difference(cast(converted, tensor.dtype()), tensor, kExact) ||
       difference(cast(converted, DType::Float64), cast(tensor, DType::Float64), kExact))) {
    fail("input {} needs {}, but {} holds {} values that it cannot represent", quote(input.name),
         wanted, file, tensor.dtype());
  }
  note("converted {} from {} to {}", file, tensor.dtype(), wanted);
  return converted;
}

}  // namespace

Tensor fit_input(const Edge& input, const Tensor& tensor, const std::string& file) {
  return with_shape(input, with_type(input, tensor, file), file);
}

}  // namespace onnxkit
