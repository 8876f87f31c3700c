#include "reports/json.hpp"

namespace onnxkit {

Json describe_size(const Dim& size) {
  if (size.is_number()) return size.number();
  if (size.is_known()) return to_string(size);
  return nullptr;
}

Json describe_shape(const Type& type) {
  if (!type.shape || !type.is_tensor()) return nullptr;
  Json sizes = Json::array();
  for (const Dim& size : *type.shape) sizes.push_back(describe_size(size));
  return sizes;
}

Json describe_value(const std::string& name, const Type& type) {
  Json fields = {{"name", name}, {"dtype", nullptr}, {"shape", describe_shape(type)}};
  if (type.dtype != DType::Undefined) fields["dtype"] = to_string(type.dtype);
  if (!type.is_tensor()) fields["type"] = to_string(type);
  return fields;
}

std::string on_one_line(const Json& value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Report make_report(std::string text, Json fields, bool ok) {
  Json object = {{"schema", 1}};
  for (auto field = fields.begin(); field != fields.end(); ++field)
    object[field.key()] = std::move(*field);
  return {.text = std::move(text), .json = on_one_line(object) + '\n', .ok = ok};
}

}  // namespace onnxkit
