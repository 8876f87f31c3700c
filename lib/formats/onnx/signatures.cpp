#include "formats/onnx/signatures.hpp"

#include <onnx/defs/schema.h>

#include "formats/onnx/messages.hpp"
#include "graph/equality.hpp"

namespace onnxkit {
namespace {

using Proto = onnx::AttributeProto;
using Setting = Signature::Setting;

std::optional<Setting::Kind> kind_of(const std::string& name, Proto::AttributeType type) {
  static const std::set<std::string> element_types = {
      "to",       "dtype", "output_dtype", "output_datatype", "stash_type", "softmax_precision",
      "precision"};
  static const std::map<Proto::AttributeType, Setting::Kind> kinds = {
      {Proto::INT, Setting::Integer},   {Proto::FLOAT, Setting::Real},
      {Proto::STRING, Setting::Text},   {Proto::TYPE_PROTO, Setting::Text},
      {Proto::INTS, Setting::Integers}, {Proto::FLOATS, Setting::Reals},
      {Proto::STRINGS, Setting::Texts}, {Proto::TENSOR, Setting::Tensor},
      {Proto::GRAPH, Setting::Graph}};
  if (type == Proto::INT && element_types.contains(name)) return Setting::ElementType;
  return kinds.contains(type) ? std::optional(kinds.at(type)) : std::nullopt;
}

/// The newest version comes first, and gives the names and kinds.
void add_version(const onnx::OpSchema& schema, Signature& signature, bool is_newest) {
  const auto& inputs = schema.inputs();
  if (is_newest) {
    signature.variadic = !inputs.empty() && inputs.back().GetOption() == onnx::OpSchema::Variadic;
    signature.least_outputs = std::max(schema.min_output(), 1);
  }
  signature.most_outputs = std::max<size_t>(signature.most_outputs, schema.max_output());
  for (size_t i = signature.inputs.size(); i < inputs.size() && (is_newest || !signature.variadic);
       ++i)
    signature.inputs.push_back({inputs[i].GetName(), is_newest});
  for (size_t i = schema.min_input(); i < signature.inputs.size(); ++i)
    signature.inputs[i].required = false;
  for (const auto& [name, attribute] : schema.attributes()) {
    if (const auto kind = kind_of(name, attribute.type))
      signature.settings.try_emplace(name, Setting{*kind, is_newest});
  }
  for (auto& [name, setting] : signature.settings)
    setting.required = setting.required && schema.attributes().contains(name) &&
                       schema.attributes().at(name).required;
}

std::map<std::string, Signature> gather_signatures() {
  std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas_with_history();
  std::ranges::stable_sort(schemas, std::greater{},
                           [](const onnx::OpSchema& schema) { return schema.since_version(); });
  std::map<std::string, Signature> all;
  for (const onnx::OpSchema& schema : schemas) {
    if (!newest_opset(schema.domain())) continue;
    const std::string op = qualified_name(schema.domain(), schema.Name());
    const auto [entry, is_newest] = all.try_emplace(op, Signature{op});
    add_version(schema, entry->second, is_newest);
  }
  return all;
}

}  // namespace

const std::map<std::string, Signature>& signatures() {
  static const auto all = gather_signatures();
  return all;
}

bool is_default(const Node& node, const Attribute& attribute) {
  // The schemas give these defaults only in words.
  if (const auto* list = std::get_if<Ints>(&attribute.content);
      list != nullptr && node.op != "Pad") {
    const auto all = [&](int64_t value) {
      return std::ranges::count(*list, value) == std::ssize(*list);
    };
    if (attribute.name == "strides" || attribute.name == "dilations") return all(1);
    return (attribute.name == "pads" && all(0)) ||
           (attribute.name == "kernel_shape" && node.op.starts_with("Conv"));
  }
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Instance()->GetSchema(
      std::string(unqualified_name(node.op)), static_cast<int>(node.opset),
      std::string(domain_of(node.op)));
  if (schema == nullptr || !schema->attributes().contains(attribute.name)) return false;
  Proto fallback = schema->attributes().at(attribute.name).default_value;
  return fallback.type() != Proto::UNDEFINED &&
         same_attribute(read_attribute(fallback, {}), attribute);
}

}  // namespace onnxkit
