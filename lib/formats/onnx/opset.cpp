#include "formats/onnx/opset.hpp"

#include <onnx/version_converter/convert.h>

#include "core/text.hpp"
#include "formats/onnx/messages.hpp"
#include "formats/onnx/writer.hpp"

namespace onnxkit {

int64_t first_ir_version_with(int64_t opset) {
  constexpr std::array kFirstOpsetOfVersion = {0, 0, 0, 1, 9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  return std::ranges::upper_bound(kFirstOpsetOfVersion, opset) - kFirstOpsetOfVersion.begin() - 1;
}

void require_known_opset(int64_t opset) {
  require(opset >= 1 && opset <= *newest_opset(""), "the opset must be from 1 to {}",
          *newest_opset(""));
}

Module convert_opset(const Module& module, int64_t opset) {
  require_known_opset(opset);
  // The converter reads only short tensors, so the others wait here.
  std::vector<Weight> held;
  onnx::ModelProto proto;
  restore(
      write_onnx_message(module,
                         [&](const Weight& weight) -> std::optional<ExternalReference> {
                           if (weight.byte_size() < 1024) return std::nullopt;
                           held.push_back(weight);
                           return ExternalReference{{"location", std::to_string(held.size() - 1)}};
                         }),
      proto);
  proto.set_ir_version(std::max(proto.ir_version(), first_ir_version_with(opset)));
  try {
    proto = onnx::version_conversion::ConvertVersion(proto, static_cast<int>(opset));
  } catch (const std::exception& error) {
    const std::string_view why = error.what();
    const size_t start = why.rfind("failed: ");
    fail("ONNX cannot convert the model to opset {}: {}", opset,
         printable(start == std::string_view::npos ? why : why.substr(start + 8)));
  }
  Module converted =
      read_module(proto, [&](const ExternalReference& reference, DType, const Shape&) {
        return held.at(number_in(reference, "location").value());
      });
  converted.metadata = module.metadata;
  return converted;
}

}  // namespace onnxkit
