// Convolutions and products that have taken in their neighbours.
#include "core/text.hpp"
#include "ops/axes.hpp"
#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

/// The standard activations that may be fused, with their attributes in order.
const Strings& parameters_of(const std::string& activation) {
  static const std::map<std::string, Strings> table = {{"Elu", {"alpha"}},
                                                       {"HardSigmoid", {"alpha", "beta"}},
                                                       {"LeakyRelu", {"alpha"}},
                                                       {"Relu", {}},
                                                       {"Selu", {"alpha", "gamma"}},
                                                       {"Sigmoid", {}},
                                                       {"Softplus", {}},
                                                       {"Softsign", {}},
                                                       {"Tanh", {}},
                                                       {"ThresholdedRelu", {"alpha"}}};
  const auto found = table.find(activation);
  require(found != table.end(), "the activation {} is not supported", quote(activation));
  return found->second;
}

Terms fused_conv(Translation& t) {
  const Term y = t.op("Conv", {t.in(0), t.in(1), t.optional(2)},
                      t.attributes_without({"activation", "activation_params"})) +
                 t.optional(3);
  const std::string activation = t.node.text("activation", "");
  if (activation.empty()) return {y};
  const Floats values = t.node.attributes.get("activation_params", Floats{});
  const size_t count = activation == "Clip" ? 2 : parameters_of(activation).size();
  require(values.size() >= count, "{} needs {}", activation, plural(count, "parameter"));
  if (activation == "Clip")
    return {t.op("Clip", {y, t.number(values[0], t.dtype(0)), t.number(values[1], t.dtype(0))})};
  Attributes attributes;
  for (size_t i = 0; i < count; ++i) attributes.set({parameters_of(activation)[i], values[i]});
  return {t.op(activation, {y}, attributes)};
}

Terms fused_gemm(Translation& t) {
  const Term y = t.op("Gemm", {t.in(0), t.in(1), t.optional(2)},
                      t.attributes_without({"activation", "activation_alpha", "activation_beta",
                                            "activation_gamma"}));
  const std::string activation = t.node.text("activation", "");
  if (activation.empty()) return {y};
  Attributes attributes;
  for (const std::string& name : parameters_of(activation)) {
    if (const Attribute* given = t.node.attributes.find("activation_" + name))
      attributes.set({name, given->content});
  }
  return {t.op(activation, {y}, attributes)};
}

Term operand(Translation& t, size_t input, const std::string& letter) {
  const bool moves_rows = t.node.flag("transBatch" + letter);
  const bool swaps = t.node.flag("trans" + letter);
  if ((!moves_rows && !swaps) || t.rank(input) < 2) return t.in(input);
  Ints order = all_axes(t.rank(input));
  // [rows, batch..., columns] becomes [batch..., rows, columns].
  if (moves_rows) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (swaps) std::swap(order.back(), order.rbegin()[1]);
  return t.transpose(t.in(input), order);
}

Terms fused_matmul(Translation& t) {
  const Term y = t.op("MatMul", {operand(t, 0, "A"), operand(t, 1, "B")});
  const float alpha = t.node.real("alpha", 1);
  return {alpha == 1 ? y : y * t.number(alpha, t.dtype(0))};
}

}  // namespace

PrivateOperators private_fused_layers() {
  return {{.name = "FusedConv",
           .inputs = 4,
           .attributes = {"activation", "activation_params", "auto_pad", "dilations", "group",
                          "kernel_shape", "pads", "strides"},
           .translate = fused_conv},
          {.name = "FusedGemm",
           .inputs = 3,
           .attributes = {"activation", "activation_alpha", "activation_beta", "activation_gamma",
                          "alpha", "beta", "transA", "transB"},
           .translate = fused_gemm},
          {.name = "FusedMatMul",
           .inputs = 2,
           .attributes = {"alpha", "transA", "transB", "transBatchA", "transBatchB"},
           .translate = fused_matmul}};
}

}  // namespace onnxkit
