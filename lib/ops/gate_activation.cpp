#include "ops/gate_activation.hpp"

#include <cmath>

#include "core/text.hpp"

namespace onnxkit {
namespace {

struct Definition {
  std::string_view name;
  int parameters;
  GateActivation with_defaults;
};

constexpr auto kDefinitions = std::to_array<Definition>({
    {"relu", 0, {[](double x, double, double) { return std::max(x, 0.0); }}},
    {"tanh", 0, {[](double x, double, double) { return std::tanh(x); }}},
    {"sigmoid", 0, {[](double x, double, double) { return 1 / (1 + std::exp(-x)); }}},
    {"softsign", 0, {[](double x, double, double) { return x / (1 + std::abs(x)); }}},
    {"softplus", 0, {[](double x, double, double) {
       return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
     }}},
    {"leakyrelu", 1, {[](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01}},
    {"thresholdedrelu", 1, {[](double x, double a, double) { return x < a ? 0 : x; }, 1}},
    {"elu", 1, {[](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1}},
    {"affine", 2, {[](double x, double a, double b) { return a * x + b; }, 1, 0}},
    {"scaledtanh", 2, {[](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1}},
    {"hardsigmoid",
     2,
     {[](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); }, 0.2, 0.5}},
});

}  // namespace

std::vector<GateActivation> gate_activations(const Node& node, const Strings& defaults,
                                             int64_t directions) {
  auto names = node.attributes.get<Strings>("activations", {});
  if (names.empty()) {
    for (int64_t i = 0; i < directions; ++i)
      names.insert(names.end(), defaults.begin(), defaults.end());
  }
  require(names.size() >= defaults.size() * directions, "it needs {} activations, but has {}",
          defaults.size() * directions, names.size());

  // Only the functions that have a parameter take one from these lists.
  const auto alphas = node.attributes.get<Floats>("activation_alpha", {});
  const auto betas = node.attributes.get<Floats>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateActivation> activations;
  for (const std::string& name : names) {
    const auto* definition = std::ranges::find(kDefinitions, lower_case(name), &Definition::name);
    if (definition == kDefinitions.end()) fail("{} is not a known activation", quote(name));
    GateActivation& activation = activations.emplace_back(definition->with_defaults);
    if (definition->parameters > 0 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (definition->parameters > 1 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

}  // namespace onnxkit
