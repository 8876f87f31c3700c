#include "lowering/epilogue.hpp"

#include <cmath>
#include <map>

#include "passes/pattern.hpp"

namespace onnxkit {
namespace {

std::optional<Unary> clip_of(const Node& node) {
  Unary clip;
  for (const auto& [input, name, bound] :
       {std::tuple(1, "min", &clip.alpha), std::tuple(2, "max", &clip.beta)}) {
    const auto value =
        node.input(input) != nullptr ? scalar_value(node.input(input)) : node.real(name, *bound);
    if (!value) return std::nullopt;
    *bound = static_cast<float>(*value);
  }
  return clip;
}

std::optional<Unary> power_of(const Node& node) {
  const auto exponent = scalar_value(node.input(1));
  if (!exponent || rank_of(*node.input(1)) > std::max<int64_t>(rank_of(*node.input(0)), 0))
    return std::nullopt;
  if (exponent == 2) return Unary{Unary::Square};
  if (exponent == 3) return Unary{Unary::Cube};
  if (!is_float32(*node.input(1)) || !std::isfinite(*exponent)) return std::nullopt;
  return Unary{Unary::Power, static_cast<float>(*exponent)};
}

}  // namespace

std::optional<Unary> unary_of(const Node& node) {
  static const std::map<std::string_view, Unary> simple = {
      {"Relu", {Unary::Clamp, 0}},     {"Sigmoid", {Unary::Sigmoid}},
      {"Tanh", {Unary::Tanh}},         {"HardSwish", {Unary::HardSwish}},
      {"Exp", {Unary::Exp}},           {"Erf", {Unary::Erf}},
      {"Sqrt", {Unary::Sqrt}},         {"Neg", {Unary::Neg}},
      {"Abs", {Unary::Abs}},           {"Reciprocal", {Unary::Reciprocal}},
      {"Softplus", {Unary::Softplus}}, {"Mish", {Unary::Mish}},
      {"Sin", {Unary::Sin}},           {"Cos", {Unary::Cos}},
      {"Log", {Unary::Log}},           {"Log1p", {Unary::Log1p}},
      {"Expm1", {Unary::Expm1}},       {"Tan", {Unary::Tan}},
      {"Asin", {Unary::Asin}},         {"Acos", {Unary::Acos}},
      {"Atan", {Unary::Atan}},         {"Sinh", {Unary::Sinh}},
      {"Cosh", {Unary::Cosh}},         {"Asinh", {Unary::Asinh}},
      {"Acosh", {Unary::Acosh}},       {"Atanh", {Unary::Atanh}}};
  if (node.kernel || node.input(0) == nullptr || !is_float32(*node.input(0))) return std::nullopt;
  if (const auto found = simple.find(node.op); found != simple.end()) return found->second;
  if (node.op == "Clip") return clip_of(node);
  if (node.op == "Gelu")
    return Unary{node.text("approximate", "none") == "tanh" ? Unary::GeluTanh : Unary::Gelu};
  if (node.op == "Swish" && node.real("alpha", 1) == 1) return Unary{Unary::Silu};
  if (node.op == "LeakyRelu") return Unary{Unary::LeakyRelu, node.real("alpha", 0.01F)};
  if (node.op == "Elu") return Unary{Unary::Elu, node.real("alpha", 1), 1};
  if (node.op == "Celu" && node.real("alpha", 1) > 0)
    return Unary{Unary::Celu, node.real("alpha", 1)};
  if (node.op == "Selu" && node.opset >= 6)
    return Unary{Unary::Elu, node.real("alpha", 1.67326319F), node.real("gamma", 1.05070102F)};
  if (node.op == "HardSigmoid")
    return Unary{Unary::HardSigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)};
  if (node.op == "Pow") return power_of(node);
  return std::nullopt;
}

Epilogue Epilogue::after(Node& node, const Layer& layer) {
  Epilogue epilogue{.bias = layer.bias, .end = &node};
  std::string activation;
  while (Node* next = only_reader(epilogue.end->output())) {
    if (is_doubtful(*next)) break;
    if (const auto unary = unary_of(*next)) {
      epilogue.settings.activation = *unary;
      epilogue.end = next;
      activation = "+" + next->op;
      break;
    }
    if (!is_plain(*next, "Add") || next->opset < 7) break;
    const Edge& value = epilogue.end->output();
    Edge& added = other_input(*next, value);
    if (layer.takes_bias && epilogue.bias == nullptr && rank_of(value) > 0 &&
        varies_only_along(added, value, rank_of(value) - 1) &&
        added.constant->size() == value.type.shape->back()) {
      epilogue.bias = &added;
      epilogue.settings.took_bias = true;
    } else if (layer.takes_residual && epilogue.residual == nullptr && same_shape(added, value)) {
      epilogue.residual = &added;
    } else {
      break;
    }
    epilogue.end = next;
  }
  epilogue.settings.suffix = str("{}{}{}", epilogue.bias != nullptr ? "+bias" : "",
                                 epilogue.residual != nullptr ? "+residual" : "", activation);
  return epilogue;
}

void Epilogue::replace(const Node& node, Edge& result) const {
  const std::string name = node.name.empty() ? node.output().name : node.name;
  replace_node(*end, result);
  result.producer->name = name;
}

}  // namespace onnxkit
