#include "formats/onnx/checker.hpp"

#include "core/annex.hpp"
#include "core/text.hpp"
#include "formats/onnx/opset.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/recent_schemas.hpp"
#include "formats/onnx/wire.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

/// Shape inference reads short tensors. For the others, the checker is told not to look for a file.
void settle_data(Message tensor, const Bytes& file) {
  constexpr int64_t kShort = 1 << 14;
  if (tensor.integer("data_location") != kExternalLocation) return;
  const ExternalReference reference = read_reference(tensor);
  tensor.clear({"external_data", "data_location"});
  const int64_t length = number_in(reference, "length").value_or(kShort);
  if (reference.contains("location") || length >= kShort)
    return write_reference({{"location", "#"}}, tensor);
  tensor.put("raw_data", file.slice(number_in(reference, "offset").value_or(0), length));
}

bool has_recent_types(Message model) {
  bool found = false;
  const auto look = [&](int64_t type) {
    found = found || (type > kLibraryDataType && type < kDTypeCount);
  };
  model.for_each_inside("TensorProto", [&](Message tensor) { look(tensor.integer("data_type")); });
  model.for_each_inside("TypeProto.Tensor", [&](Message type) { look(type.integer("elem_type")); });
  return found;
}

/// The checker passes over operators of a domain that it does not know.
void hide_recent_operators(Message model) {
  constexpr std::string_view kUnknown = "onnxkit.recent";
  int64_t opset = 0;
  for (const Message entry : model.parts("opset_import")) {
    if (entry.view("domain").empty() || entry.view("domain") == "ai.onnx")
      opset = entry.integer("version");
  }
  bool has_any = false;
  model.for_each_inside("NodeProto", [&](Message node) {
    const Schema* schema =
        node.view("domain").empty() ? schema_of(node.view("op_type"), opset) : nullptr;
    if (schema == nullptr || !schema->is_recent) return;
    node.put("domain", kUnknown);
    has_any = true;
  });
  const auto import = [&](Message owner) {
    const Message entry = owner.put_part("opset_import");
    entry.put("domain", kUnknown);
    entry.put("version", 1);
  };
  if (has_any) import(model);
  std::ranges::for_each(model.parts("functions"), import);
  if (model.integer("ir_version") == first_ir_version_with({{"", *newest_opset("")}}))
    model.put("ir_version", kLibraryIrVersion);
}

}  // namespace

std::optional<std::string> checker_complaint(const Bytes& file) {
  Messages messages;
  const Message model =
      messages.parse("ModelProto", looks_like_text(file.view) ? parse_text(file.view)
                                                              : without_weights(file.view));
  if (has_recent_types(model)) return std::nullopt;
  model.for_each_inside("TensorProto", [&](Message tensor) { settle_data(tensor, file); });
  hide_recent_operators(model);
  const std::string message = model.serialised();
  const Annex& library = annex();
  try {
    library.check(message);
  } catch (const std::exception& error) {
    // It lists later errors, which mostly follow from the first, and then whole messages.
    const std::string_view why = error.what();
    return printable(why.substr(0, std::min<size_t>(why.find('\n'), 300)));
  }
  return std::nullopt;
}

}  // namespace onnxkit
