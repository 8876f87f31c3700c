#include "graph/attributes.hpp"

namespace onnxkit {

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(items_, name, &Attribute::name);
  return found == items_.end() ? nullptr : &*found;
}

void Attributes::set(Attribute attribute) {
  const auto found = std::ranges::find(items_, attribute.name, &Attribute::name);
  if (found == items_.end()) {
    items_.push_back(std::move(attribute));
  } else {
    *found = std::move(attribute);
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(items_, [&](const Attribute& attribute) { return attribute.name == name; });
}

}  // namespace onnxkit
