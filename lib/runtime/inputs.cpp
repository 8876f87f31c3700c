#include "runtime/inputs.hpp"

#include "core/text.hpp"

namespace onnxkit {

void check_input(const Edge& input, const Value& value) {
  const Type& wanted = input.type;
  if (wanted.is(Type::Container::Optional) || wanted == Type{}) return;
  const auto kind =
      std::holds_alternative<Map>(value) ? Type::Container::Map : Type::Container::Sequence;
  bool fits = value.is_tensor() ? wanted.is_tensor() : wanted.is(kind) && !value.is_none();
  if (fits && value.is_tensor()) {
    const auto agree = [](const Dim& size, int64_t actual) {
      return !size.is_number() || size == actual;
    };
    fits = (wanted.dtype == DType::Undefined || wanted.dtype == value.tensor().dtype()) &&
           (!wanted.shape || std::ranges::equal(*wanted.shape, value.tensor().shape(), agree));
  }
  if (!fits) fail("input {} needs {}, but gets {}", quote(input.name), wanted, type_of(value));
}

}  // namespace onnxkit
