// ONNX's own backend tests. A case whose operators onnxkit lacks is skipped.
#include <gtest/gtest.h>

#include "core/compare.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/values.hpp"
#include "ops/interpreter.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/validate.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

std::vector<Path> backend_cases() {
  std::vector<Path> cases;
  for (const char* suite : {"node", "simple", "pytorch-converted", "pytorch-operator"}) {
    for (const auto& entry : std::filesystem::directory_iterator(onnx_test_data() / suite)) {
      cases.push_back(entry.path());
    }
  }
  std::ranges::sort(cases);
  return cases;
}

Value read_value(const Path& folder, std::string_view stem, size_t index, const Type& type) {
  return read_onnx_value(read_file(folder / str("{}_{}.pb", stem, index)).view, type).value;
}

/// Whatever inference claims about a tensor must be what the expected output has.
void expect_consistent(const Type& inferred, const Value& expected) {
  if (!expected.is_tensor() || !inferred.is_tensor()) return;
  EXPECT_EQ(inferred.dtype, expected.tensor().dtype());
  if (!inferred.shape) return;
  EXPECT_TRUE(
      std::ranges::equal(*inferred.shape, to_dims(expected.tensor().shape()), std::not_fn(differ)))
      << "inferred " << to_string(inferred) << " for " << to_string(expected.tensor());
}

class Backend : public testing::TestWithParam<Path> {};

TEST_P(Backend, GivesTheExpectedOutputs) {
  Module module = read_onnx(read_file(GetParam() / "model.onnx"), GetParam());
  name_input_sizes(*module.graph);
  check_schemas(module);
  inline_functions(module);
  if (!unsupported_operators(module).empty()) GTEST_SKIP();
  infer(module).require_valid();

  const Graph& graph = *module.graph;
  const Path data = GetParam() / "test_data_set_0";
  std::vector<Value> inputs;
  for (const Edge* input : graph.inputs) {
    inputs.push_back(input->default_value ? input->default_value->load()
                                          : read_value(data, "input", inputs.size(), input->type));
  }
  const std::vector<Value> outputs = interpret(graph, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value expected = read_value(data, "output", i, graph.outputs[i].declared.type);
    EXPECT_EQ(difference(outputs[i], expected), std::nullopt) << "output " << i;
    expect_consistent(graph.results()[i]->type, expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Onnx, Backend, testing::ValuesIn(backend_cases()), [](const auto& info) {
  std::string name =
      info.param.parent_path().filename().string() + "_" + info.param.filename().string();
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace onnxkit::test
