#include <onnx/defs/schema.h>

#include "core/classic_locale.hpp"
#include "formats/onnx/messages.hpp"
#include "formats/onnx/recent_schemas.hpp"

namespace onnxkit {
namespace {

using Proto = onnx::AttributeProto;

int library_opset(const Node& node) {
  return static_cast<int>(std::min(node.opset, kLibraryOpset));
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
    return schema.BuildContextDependentFunction(context, body, library_opset(node));
  } catch (const std::exception& error) {
    fail("ONNX cannot expand it: {}", error.what());
  }
}

}  // namespace

std::shared_ptr<const Function> standard_function(const Node& node) {
  const Schema* known = schema_of(node.op, node.opset);
  if (known == nullptr || !known->is_function || known->is_recent) return nullptr;
  const ClassicLocale locale;
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Instance()->GetSchema(
      std::string(unqualified_name(node.op)), library_opset(node), std::string(domain_of(node.op)));
  onnx::FunctionProto body;
  if (const auto* fixed = schema->GetFunction(library_opset(node))) {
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

}  // namespace onnxkit
