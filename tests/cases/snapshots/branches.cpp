// The model's graph, one statement per node. Edit a line to change the model.
#include "branches.hpp"

#include <onnxkit/builder.hpp>

#include <cmath>

using onnxkit::Builder, onnxkit::DType, onnxkit::Results, onnxkit::TensorOf;
using onnxkit::Var, onnxkit::Vars;

onnxkit::Model Branches::build(const std::filesystem::path& weights) {
  Builder g(16);
  g.load_weights(weights);
  const Var pick = g.input("pick", "bool[]");
  const Var x = g.input("x", "float32[N]");
  const Var neg = g.Neg(x);  // float32[N]
  const auto else_branch = [&]() {
    const Var add = g.Add(neg, g.scalar(-12.0F));  // float32[N]
    return Vars{add};
  };
  const auto then_branch = [&]() {
    const Var add_2 = g.Add(x, g.scalar(30.0F));  // float32[N]
    return Vars{add_2};
  };
  const Var if_value = g.If(pick, {.else_branch = else_branch, .then_branch = then_branch});  // float32[N]
  g.output("y", if_value);
  g.output("echo", x);
  return g.build();
}

std::filesystem::path Branches::default_weights() { return WEIGHT_FILE; }

Branches::Branches(const std::filesystem::path& weights, const onnxkit::SessionOptions& options)
    : session_(build(weights), options) {}

Branches::Outputs Branches::run([[maybe_unused]] const Inputs& inputs) const {
  std::vector<onnxkit::NamedValue> given;
  given.push_back({"pick", inputs.pick});
  given.push_back({"x", inputs.x});
  const std::vector<onnxkit::NamedValue> results = session_.run(given);
  return {
      onnxkit::TensorOf<float>(results[0].value.tensor()),
      onnxkit::TensorOf<float>(results[1].value.tensor()),
  };
}
