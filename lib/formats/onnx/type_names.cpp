#include "formats/onnx/type_names.hpp"

#include <ranges>

namespace onnxkit {
namespace {

std::string onnx_name(DType dtype) {
  if (dtype == DType::Float32) return "float";
  if (dtype == DType::Float64) return "double";
  std::string name(to_string(dtype));
  std::erase(name, '_');
  // ONNX leaves out the letters after the mantissa's digit where they tell no two types apart.
  if (name.starts_with("float") && !name.starts_with("float8e4") && !name.starts_with("float8e5"))
    name.erase(name.find_last_of("0123456789") + 1);
  return name;
}

}  // namespace

std::string onnx_name(const Type& type) {
  using Container = Type::Container;
  std::string text = str("tensor({})", onnx_name(type.dtype));
  for (const Container& container : std::views::reverse(type.containers)) {
    if (container.kind == Container::Map) {
      text = str("map({},{})", onnx_name(container.key), text);
    } else {
      text = str("{}({})", container.kind == Container::Sequence ? "seq" : "optional", text);
    }
  }
  return text;
}

}  // namespace onnxkit
