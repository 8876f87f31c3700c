#include "support/models.hpp"

#include "core/text.hpp"
#include "formats/onnx/reader.hpp"
#include "ops/interpreter.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit::test {

Module parse(const std::string& text, int opset) {
  const std::string header =
      str(R"(<ir_version: 10, opset_import: ["": {}, "ai.onnx.ml": 5]>)", opset);
  Module module = read_onnx_text(text.starts_with('<') ? text : header + text);
  name_input_sizes(*module.graph);
  return module;
}

std::vector<Value> outputs_of(const std::string& text, std::vector<Value> inputs, int opset) {
  Module module = parse(text, opset);
  inline_functions(module);
  return interpret(*module.graph, std::move(inputs));
}

Value output_of(const std::string& text, std::vector<Value> inputs, int opset) {
  return outputs_of(text, std::move(inputs), opset).at(0);
}

void give_weights(Module& module, size_t first) {
  std::vector<Edge*>& inputs = module.graph->inputs;
  for (size_t i = first; i < inputs.size(); ++i) {
    static_cast<Fact&>(*inputs[i]) =
        Fact::of(Weight(random_floats(inputs[i]->type.static_shape().value(), 100 + i)));
  }
  inputs.resize(first);
}

std::string inferred(const std::string& text, int opset) {
  Module module = parse(text, opset);
  infer(module).require_valid();
  return to_string(module.graph->results().at(0)->type);
}

std::string operators_in(const Module& module) {
  Strings names;
  for (const Node& node : module.graph->nodes()) names.push_back(node.op);
  return join(names, " ");
}

}  // namespace onnxkit::test
