#include "formats/onnx/schema.hpp"

#include <onnx/defs/schema.h>

#include "core/text.hpp"
#include "formats/onnx/messages.hpp"

namespace onnxkit {
namespace {

using Proto = onnx::AttributeProto;

const onnx::OpSchema* schema_of(const Node& node, int64_t opset) {
  const std::string domain(domain_of(node.op));
  if (opset < 1 || opset > newest_opset(domain).value_or(0)) return nullptr;
  return onnx::OpSchemaRegistry::Instance()->GetSchema(std::string(unqualified_name(node.op)),
                                                       static_cast<int>(opset), domain);
}

bool is_kind(const Attribute& attribute, Proto::AttributeType kind) {
  constexpr std::array kKinds = {Proto::INT,    Proto::FLOAT,   Proto::STRING, Proto::INTS,
                                 Proto::FLOATS, Proto::STRINGS, Proto::TENSOR, Proto::TYPE_PROTO};
  const size_t index = attribute.content.index();
  return index < kKinds.size() && kKinds.at(index) == kind;
}

bool build_for_call(const onnx::OpSchema& schema, const Node& node, onnx::FunctionProto& body) {
  // The call below has no subgraphs, and a body built without them would be silently wrong.
  if (!node.subgraphs.empty()) return false;
  onnx::NodeProto call;
  std::vector<onnx::TypeProto> types;
  for (const Edge* input : node.inputs()) {
    if (input != nullptr && input->type.dtype == DType::Undefined) return false;
    call.add_input(input != nullptr ? "given" : "");
    write_type(input != nullptr ? input->type : Type{}, types.emplace_back());
  }
  for (const Edge* output : node.outputs()) call.add_output(output->name);
  for (const Attribute& attribute : node.attributes) {
    write_attribute(attribute, *call.add_attribute(), {});
  }
  const onnx::FunctionBodyBuildContextImpl context(call, types);
  try {
    return schema.BuildContextDependentFunction(context, body, static_cast<int>(node.opset));
  } catch (const std::exception& error) {
    fail("ONNX cannot expand it: {}", error.what());
  }
}

}  // namespace

std::vector<size_t> float16_inputs(const Node& node) {
  const onnx::OpSchema* schema = schema_of(node, node.opset);
  if (schema == nullptr || !node.subgraphs.empty() || schema->inputs().empty()) return {};
  // The last parameter may stand for any number.
  const auto at = [](const auto& parameters, size_t i) -> const auto& {
    return parameters[std::min(i, parameters.size() - 1)];
  };
  const auto is_half = [](const std::string* type) { return *type == "tensor(float16)"; };
  std::set<std::string> types;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Type& type = node.output(i).type;
    if (!type.is_tensor() || type.dtype == DType::Undefined) return {};
    if (type.dtype != DType::Float32) continue;
    if (std::ranges::none_of(at(schema->outputs(), i).GetTypes(), is_half)) return {};
    types.insert(at(schema->outputs(), i).GetTypeStr());
  }
  std::vector<size_t> inputs;
  std::set<std::string> given;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const std::string& type = at(schema->inputs(), i).GetTypeStr();
    if (node.input(i) == nullptr || !types.contains(type)) continue;
    inputs.push_back(i);
    given.insert(type);
  }
  return given == types ? inputs : std::vector<size_t>();
}

void check_against_schema(const Node& node) {
  const onnx::OpSchema* schema = schema_of(node, node.opset);
  if (schema == nullptr) {
    const int64_t newest = newest_opset(domain_of(node.op)).value_or(0);
    require(node.opset > newest || schema_of(node, newest) == nullptr,
            "this operator does not exist yet in opset {}", node.opset);
    return;
  }
  for (const Attribute& attribute : node.attributes) {
    const auto defined = schema->attributes().find(attribute.name);
    if (defined == schema->attributes().end()) {
      // ONNX reserves such names for tools.
      if (attribute.name.starts_with("__")) continue;
      fail("it has no attribute {} in opset {}", quote(attribute.name), node.opset);
    }
    if (!is_kind(attribute, defined->second.type)) {
      fail("the attribute {} must be of type {}", quote(attribute.name),
           lower_case(Proto::AttributeType_Name(defined->second.type)));
    }
  }
  for (const auto& [name, defined] : schema->attributes()) {
    require(!defined.required || defined.type == Proto::GRAPH || node.attributes.has(name),
            "the attribute '{}' is missing", name);
  }
}

std::shared_ptr<const Function> standard_function(const Node& node) {
  const onnx::OpSchema* schema = schema_of(node, node.opset);
  if (schema == nullptr) return nullptr;
  onnx::FunctionProto body;
  if (const auto* fixed = schema->GetFunction(static_cast<int>(node.opset))) {
    body = *fixed;
  } else if (!schema->HasContextDependentFunction() || !build_for_call(*schema, node, body)) {
    return nullptr;
  }
  // A body lists all of the operator's outputs, but makes only those that the call asks for.
  for (int i = body.output_size() - 1; i > 0; --i) {
    if (i < std::ssize(node.outputs()) && !node.output(i).name.empty()) continue;
    body.set_output(i, body.output(0));
  }
  for (const auto& [name, defined] : schema->attributes()) {
    if (defined.default_value.type() == Proto::UNDEFINED) continue;
    *body.add_attribute_proto() = defined.default_value;
  }
  return read_function(body, {{std::string(domain_of(node.op)), node.opset}}, {});
}

std::vector<StandardOperator> standard_operators() {
  std::map<std::string, StandardOperator> by_name;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (!newest_opset(schema.domain())) continue;
    const std::string name = qualified_name(schema.domain(), schema.Name());
    StandardOperator& op =
        by_name.try_emplace(name, StandardOperator{name, schema.since_version(), true})
            .first->second;
    op.since = std::min<int64_t>(op.since, schema.since_version());
    op.is_function =
        op.is_function && (schema.HasFunction() || schema.HasContextDependentFunction());
  }
  std::vector<StandardOperator> all;
  for (auto& entry : by_name) all.push_back(std::move(entry.second));
  return all;
}

}  // namespace onnxkit
