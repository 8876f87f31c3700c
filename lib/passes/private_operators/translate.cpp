#include "passes/private_operators/translate.hpp"

#include "core/text.hpp"
#include "ops/table.hpp"
#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

/// For a model that has no standard operator at all. It is the first with 4-bit weights.
constexpr int64_t kUsualOpset = 21;

const std::map<std::string, PrivateOperator>& all_private_operators() {
  static const auto table = [] {
    std::map<std::string, PrivateOperator> by_name;
    for (const auto family :
         {private_activations, private_attention, private_block_weights, private_fused_layers,
          private_grouped_attention, private_integer_products, private_normalisations,
          private_qlinear_operators, private_rotary_embedding}) {
      for (const PrivateOperator& op : family()) by_name[qualified_name(op.domain, op.name)] = op;
    }
    return by_name;
  }();
  return table;
}

/// ONNX Runtime adds inputs and attributes without a new version, and any may change the result.
void refuse_the_unknown(const PrivateOperator& op, const Node& node) {
  require(op.domain.empty() || node.opset == 1, "version {} is not supported", node.opset);
  require(node.subgraphs.empty(), "it takes no subgraph");
  for (const Attribute& attribute : node.attributes) {
    require(attribute.name.starts_with("__") || std::ranges::count(op.attributes, attribute.name),
            "the attribute {} is not supported", quote(attribute.name));
  }
  for (size_t i = op.inputs; i < node.inputs().size(); ++i)
    require(node.input(i) == nullptr, "input {} is not supported", i);
}

}  // namespace

Translated translate_private(const Module& module, const Node& node) {
  const auto found = all_private_operators().find(node.op);
  if (found == all_private_operators().end()) return {};
  const auto imported = module.opsets.find("");
  try {
    refuse_the_unknown(found->second, node);
    Translation translation(node, imported != module.opsets.end() ? imported->second : kUsualOpset);
    return {.function = translation.finish(found->second.translate(translation))};
  } catch (const Error& error) {
    // The model may be valid all the same, and can still be inspected and simplified.
    return {.obstacle = error.what()};
  }
}

Strings private_operator_names() {
  Strings names;
  for (const auto& entry : all_private_operators()) {
    if (find_operator(entry.first) == nullptr) names.push_back(entry.first);
  }
  return names;
}

}  // namespace onnxkit
