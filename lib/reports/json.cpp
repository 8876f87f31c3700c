#include "reports/json.hpp"

#include <nlohmann/json.hpp>

namespace onnxkit {

struct JsonConverter {
  using Value = nlohmann::ordered_json;

  static Value convert(const Json& json) { return std::visit(JsonConverter{}, json.content_); }

  Value operator()(const auto& plain) const { return plain; }
  Value operator()(std::monostate /*null*/) const { return nullptr; }
  Value operator()(const Json::Array& items) const {
    Value array = Value::array();
    for (const Json& item : items) array.push_back(convert(item));
    return array;
  }
  Value operator()(const Json::Object& fields) const {
    Value object = Value::object();
    for (const auto& [key, value] : fields) object[key] = convert(value);
    return object;
  }
};

Json::Json(const Dim& size) {
  if (size.is_number()) {
    content_ = size.number();
  } else if (size.is_known()) {
    content_ = to_string(size);
  }
}

std::string Json::dump() const {
  // In ASCII, no name can reach a terminal as a control character.
  return JsonConverter::convert(*this).dump(-1, ' ', true,
                                            nlohmann::json::error_handler_t::replace) +
         '\n';
}

Json::Object describe_value(const std::string& name, const Type& type) {
  Json::Object fields = {
      {"name", name},
      {"dtype", type.dtype != DType::Undefined ? Json(to_string(type.dtype)) : Json()},
      {"shape", type.shape && type.is_tensor() ? Json::list(*type.shape) : Json()}};
  if (!type.is_tensor()) fields.emplace_back("type", to_string(type));
  return fields;
}

Report make_report(std::string text, Json::Object fields, bool ok) {
  fields.insert(fields.begin(), {"schema", 1});
  return {std::move(text), Json(std::move(fields)).dump(), ok};
}

}  // namespace onnxkit
