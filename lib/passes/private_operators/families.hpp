// The translations, by family. ONNX Runtime's ContribOperators.md is their specification.
#pragma once

#include "passes/translation.hpp"

namespace onnxkit {

struct PrivateOperator {
  std::string_view name;
  /// How many inputs, and which attributes, the translation knows of. Any other is refused.
  size_t inputs = 1;
  std::vector<std::string_view> attributes{};
  /// Returns the outputs. Throws an Error for a form that it does not cover.
  Terms (*translate)(Translation&) = nullptr;
  std::string_view domain = "com.microsoft";
};
using PrivateOperators = std::vector<PrivateOperator>;

PrivateOperators private_activations();
PrivateOperators private_attention();
PrivateOperators private_block_weights();
PrivateOperators private_fused_layers();
PrivateOperators private_grouped_attention();
PrivateOperators private_integer_products();
PrivateOperators private_normalisations();
PrivateOperators private_qlinear_operators();
PrivateOperators private_rotary_embedding();

struct QuantisedTerm {
  Term codes, scale, zero_point;
};

/// The product of two integer matrices, as float32.
Term integer_product(Translation& t, const QuantisedTerm& a, const QuantisedTerm& b);

}  // namespace onnxkit
