
#include "core/annex.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/recent_schemas.hpp"

namespace onnxkit {
namespace {

/// Nothing if a body that was built for it could be wrong.
std::optional<Annex::Call> call_of(const Node& node) {
  if (!node.subgraphs.empty()) return std::nullopt;
  Messages messages;
  const Message call = messages.make("NodeProto");
  Strings types;
  for (const Edge* input : node.inputs()) {
    if (input != nullptr && input->type.dtype == DType::Undefined) return std::nullopt;
    call.put("input", input != nullptr ? "given" : "");
    const Message type = messages.make("TypeProto");
    if (input != nullptr) write_type(input->type, type);
    types.push_back(type.serialised());
  }
  for (const Edge* output : node.outputs()) call.put("output", output->name);
  for (const Attribute& attribute : node.attributes)
    write_attribute(attribute, call.put_part("attribute"), {});
  return Annex::Call{.node = call.serialised(), .types = std::move(types)};
}

std::optional<std::string> body_of(const Node& node) {
  const Annex::OperatorName op{std::string(domain_of(node.op)),
                               std::string(unqualified_name(node.op))};
  const std::optional<Annex::Call> call = call_of(node);
  try {
    return annex().function(op, static_cast<int>(std::min(node.opset, kLibraryOpset)), call);
  } catch (const std::exception& error) {
    fail("ONNX cannot expand it: {}", error.what());
  }
}

}  // namespace

std::shared_ptr<const Function> standard_function(const Node& node) {
  const Schema* known = schema_of(node.op, node.opset);
  if (known == nullptr || !known->is_function || known->is_recent) return nullptr;
  std::optional<std::string> bytes = body_of(node);
  if (!bytes) return nullptr;
  Messages messages;
  const Message body = messages.parse("FunctionProto", *bytes);
  // A body lists all of the operator's outputs, but makes only those that the call asks for.
  std::vector<std::string_view> outputs = body.texts("output");
  for (size_t i = 1; i < outputs.size(); ++i) {
    if (i >= node.outputs().size() || node.output(i).name.empty()) outputs[i] = outputs[0];
  }
  body.clear({"output"});
  body.put_all("output", outputs);
  return read_function(body, {{std::string(domain_of(node.op)), node.opset}}, {});
}

}  // namespace onnxkit
