#include "runtime/inputs.hpp"

#include "core/text.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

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

}  // namespace

InputBinder::InputBinder(const Graph& graph) : graph_(graph) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) places_.emplace(graph.inputs[i]->name, i);
}

void InputBinder::place(std::span<const NamedValue> given,
                        std::vector<const Value*>& values) const {
  values.assign(graph_.inputs.size(), nullptr);
  for (const auto& [name, value] : given) {
    const auto found = places_.find(name);
    if (found == places_.end()) throw no_such_input(graph_, name);
    if (std::exchange(values[found->second], &value) != nullptr)
      fail("input {} is given twice", quote(name));
  }
}

void InputBinder::check(std::vector<const Value*>& values) const {
  static const Value empty_optional;
  for (size_t i = 0; i < values.size(); ++i) {
    const Edge& input = *graph_.inputs[i];
    if (values[i] != nullptr) {
      check_input(input, *values[i]);
    } else if (!input.default_value) {
      if (!input.type.is(Type::Container::Optional))
        fail("input {} ({}) has no value", quote(input.name), input.type);
      values[i] = &empty_optional;
    }
  }
}

}  // namespace onnxkit
