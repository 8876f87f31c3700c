#include "formats/onnx/opset.hpp"

#include "core/annex.hpp"
#include "formats/onnx/message.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/writer.hpp"

namespace onnxkit {

int64_t first_ir_version_with(const Opsets& opsets) {
  // For each version of the IR from 3 on, the first opset that needs it.
  static const std::map<std::string_view, Ints> first_opsets = {
      {"", {1, 9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28}},
      {"ai.onnx.ml", {1, 2, 2, 2, 3, 3, 4, 5}}};
  int64_t version = 3;
  for (const auto& [domain, firsts] : first_opsets) {
    const auto own = opsets.find(domain);
    if (own != opsets.end())
      version = std::max<int64_t>(
          version, 2 + (std::ranges::upper_bound(firsts, own->second) - firsts.begin()));
  }
  return version;
}

void require_known_opset(int64_t opset) {
  require(opset >= 1 && opset <= *newest_opset(""), "the opset must be from 1 to {}",
          *newest_opset(""));
}

Module convert_opset(const Module& module, int64_t opset) {
  require_known_opset(opset);
  // The converter reads only short tensors, so the others wait here.
  std::vector<Weight> held;
  Messages messages;
  const Message proto = messages.parse(
      "ModelProto",
      write_onnx_message(module, [&](const Weight& weight) -> std::optional<ExternalReference> {
        if (weight.byte_size() < 1024) return std::nullopt;
        held.push_back(weight);
        return ExternalReference{{"location", std::to_string(held.size() - 1)}};
      }));
  proto.put("ir_version",
            std::max(proto.integer("ir_version"), first_ir_version_with({{"", opset}})));
  const Annex& library = annex();
  std::string message;
  try {
    message = library.convert(proto.serialised(), static_cast<int>(opset));
  } catch (const std::exception&) {
    throw Error(str("the model has an operator that cannot move between opsets {} and {}",
                    module.opsets.at(""), opset),
                "onnxkit's own rules, which name the nodes, start at opset 7");
  }
  Module converted =
      read_onnx_message(message, [&](const ExternalReference& reference, DType, const Shape&) {
        return held.at(number_in(reference, "location").value());
      });
  converted.metadata = module.metadata;
  return converted;
}

}  // namespace onnxkit
