#include "formats/onnx/checker.hpp"

#include <onnx/checker.h>

#include "core/classic_locale.hpp"
#include "core/function_ref.hpp"
#include "core/text.hpp"
#include "formats/onnx/messages.hpp"
#include "formats/onnx/opset.hpp"
#include "formats/onnx/recent_schemas.hpp"
#include "formats/onnx/wire.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

using google::protobuf::Message;

template <class Proto>
void for_each_inside(Message& message, FunctionRef<void(Proto&)> visit) {
  if (message.GetDescriptor() == Proto::descriptor()) visit(static_cast<Proto&>(message));
  const auto* reflection = message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) for_each_inside(*reflection->MutableMessage(&message, field), visit);
    for (int i = 0; field->is_repeated() && i < reflection->FieldSize(message, field); ++i)
      for_each_inside(*reflection->MutableRepeatedMessage(&message, field, i), visit);
  }
}

/// Shape inference reads short tensors. For the others, the checker is told not to look for a file.
void settle_data(onnx::TensorProto& tensor, const Bytes& file) {
  constexpr int64_t kShort = 1 << 14;
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  ExternalReference reference;
  for (const auto& entry : tensor.external_data()) reference[entry.key()] = entry.value();
  tensor.clear_external_data();
  const int64_t length = number_in(reference, "length").value_or(kShort);
  if (!reference.contains("location") && length < kShort) {
    tensor.clear_data_location();
    return tensor.set_raw_data(
        std::string(file.slice(number_in(reference, "offset").value_or(0), length).view));
  }
  auto& entry = *tensor.add_external_data();
  entry.set_key("location");
  entry.set_value("#");
}

bool has_recent_types(onnx::ModelProto& model) {
  bool found = false;
  const auto look = [&](int type) {
    found = found || (type > onnx::TensorProto::DataType_MAX && type < kDTypeCount);
  };
  for_each_inside<onnx::TensorProto>(model, [&](auto& tensor) { look(tensor.data_type()); });
  for_each_inside<onnx::TypeProto::Tensor>(model, [&](auto& type) { look(type.elem_type()); });
  return found;
}

/// The checker passes over operators of a domain that it does not know.
void hide_recent_operators(onnx::ModelProto& model) {
  constexpr const char* kUnknown = "onnxkit.recent";
  int64_t opset = 0;
  for (const auto& entry : model.opset_import()) {
    if (entry.domain().empty() || entry.domain() == "ai.onnx") opset = entry.version();
  }
  bool has_any = false;
  for_each_inside<onnx::NodeProto>(model, [&](onnx::NodeProto& node) {
    const Schema* schema = node.domain().empty() ? schema_of(node.op_type(), opset) : nullptr;
    if (schema == nullptr || !schema->is_recent) return;
    node.set_domain(kUnknown);
    has_any = true;
  });
  const auto import = [&](auto& owner) {
    auto& entry = *owner.add_opset_import();
    entry.set_domain(kUnknown);
    entry.set_version(1);
  };
  if (has_any) import(model);
  for (auto& function : *model.mutable_functions()) import(function);
  if (model.ir_version() == first_ir_version_with({{"", *newest_opset("")}}))
    model.set_ir_version(onnx::IR_VERSION);
}

}  // namespace

std::optional<std::string> checker_complaint(const Bytes& file) {
  onnx::ModelProto model;
  if (looks_like_text(file.view)) {
    parse_text(file.view, model);
  } else {
    restore(without_weights(file.view), model);
  }
  if (has_recent_types(model)) return std::nullopt;
  for_each_inside<onnx::TensorProto>(model, [&](auto& tensor) { settle_data(tensor, file); });
  hide_recent_operators(model);
  const ClassicLocale locale;
  try {
    onnx::checker::check_model(model, /*full_check=*/true);
  } catch (const std::exception& error) {
    // It lists later errors, which mostly follow from the first, and then whole messages.
    const std::string_view why = error.what();
    return printable(why.substr(0, std::min<size_t>(why.find('\n'), 300)));
  }
  return std::nullopt;
}

}  // namespace onnxkit
