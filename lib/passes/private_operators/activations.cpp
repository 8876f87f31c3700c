// The Gelu family.
#include <numbers>

#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

Terms gelu(Translation& t) {
  const Term x = t.in(0) + t.optional(1);
  if (t.opset() >= 20) return {t.op("Gelu", {x})};
  const auto c = [&](double value) { return t.number(value, t.dtype(0)); };
  return {x * (t.op("Erf", {x / c(std::numbers::sqrt2)}) + c(1)) * c(0.5)};
}

Terms fast_gelu(Translation& t) {
  const Term x = t.in(0) + t.optional(1);
  if (t.opset() >= 20) return {t.op("Gelu", {x}, {{"approximate", "tanh"}})};
  const auto c = [&](double value) { return t.number(value, t.dtype(0)); };
  const Term inner =
      (x + x * x * x * c(0.044715)) * c(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return {x * (t.op("Tanh", {inner}) + c(1)) * c(0.5)};
}

Terms quick_gelu(Translation& t) {
  const Term x = t.in(0);
  const float alpha = t.node.real("alpha", 1.702F);
  return {x * t.op("Sigmoid", {alpha == 1 ? x : x * t.number(alpha, t.dtype(0))})};
}

}  // namespace

PrivateOperators private_activations() {
  return {{.name = "Gelu", .translate = gelu},
          {.name = "BiasGelu", .inputs = 2, .translate = gelu},
          {.name = "FastGelu", .inputs = 2, .translate = fast_gelu},
          {.name = "QuickGelu", .attributes = {"alpha"}, .translate = quick_gelu}};
}

}  // namespace onnxkit
