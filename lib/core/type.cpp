#include "core/type.hpp"

#include <ranges>

namespace onnxkit {

Type Type::element() const {
  require(!is_tensor(), "expected a sequence, an optional or a map, not {}", *this);
  return {dtype, shape, {containers.begin() + 1, containers.end()}};
}

Type Type::inside(Container container) const {
  Type outer = *this;
  outer.containers.insert(outer.containers.begin(), container);
  return outer;
}

std::optional<Shape> Type::static_shape() const {
  return is_tensor() && dtype != DType::Undefined && shape ? to_numbers(*shape) : std::nullopt;
}

Type type_of(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    return {tensor->dtype(), to_dims(tensor->shape())};
  }
  if (const auto* map = std::get_if<Map>(&value)) {
    return Type{map->values.dtype()}.inside({Type::Container::Map, map->keys.dtype()});
  }
  if (value.is_none()) return Type{}.inside({Type::Container::Optional});
  Type element = value.sequence().empty() ? Type{} : type_of(value.sequence().front());
  element.shape.reset();
  return element.inside({Type::Container::Sequence});
}

std::string to_string(const Type& type) {
  std::string text = type.dtype == DType::Undefined ? "unknown" : str("{}", type.dtype);
  if (type.shape) text += to_string(*type.shape);
  for (const Type::Container& container : std::views::reverse(type.containers)) {
    if (container.kind == Type::Container::Map) {
      text = str("map<{},{}>", container.key, text);
    } else {
      text = str("{}<{}>", container.kind == Type::Container::Sequence ? "sequence" : "optional",
                 text);
    }
  }
  return text;
}

}  // namespace onnxkit
