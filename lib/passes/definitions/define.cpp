#include "passes/definitions/define.hpp"

#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

const Definitions& all_definitions() {
  static const Definitions table = [] {
    Definitions all;
    for (const auto family : {attention_definitions, elementwise_definitions, layer_definitions,
                              layout_definitions, normalisation_definitions, quantiser_definitions})
      all.merge(family());
    return all;
  }();
  return table;
}

}  // namespace

bool has_definition(std::string_view op) { return all_definitions().contains(op); }

Translated define(const Node& node, int64_t opset) {
  if (!has_definition(node.op) || node.opset > last_tried_opset("")) return {};
  try {
    Translation translation(node, opset);
    return {.function = translation.finish(all_definitions().at(node.op)(translation))};
  } catch (const Error& error) {
    return {.obstacle = error.what()};
  }
}

}  // namespace onnxkit
