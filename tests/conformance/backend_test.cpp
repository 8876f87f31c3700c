// ONNX's own backend tests and the project's regression cases, by every route that a model can
// take.
#include <fstream>
#include <random>

#include "api/state.hpp"
#include "formats/onnx/values.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "onnxkit/analyse.hpp"
#include "onnxkit/rewrite.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/validate.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {
namespace {

namespace fs = std::filesystem;

std::vector<Path> all_cases() {
  const Path onnx = onnx_test_data();
  std::vector<Path> cases;
  for (const Path& suite :
       {node_tests(), onnx / "simple", onnx / "pytorch-converted", onnx / "pytorch-operator",
        source_folder() / "tests/cases/regressions", source_folder() / "tests/cases/reported"}) {
    std::ranges::copy_if(fs::directory_iterator(suite), std::back_inserter(cases),
                         [](const auto& entry) { return entry.is_directory(); });
  }
  std::ranges::sort(cases);
  return cases;
}

std::string name_of(const Path& folder) {
  return folder.parent_path().filename() / folder.filename();
}

bool is_listed(const Path& folder, const Path& file) {
  std::ifstream list(source_folder() / "tests/conformance" / file);
  for (std::string line; std::getline(list, line);) {
    if (line.starts_with(name_of(folder) + " ")) return true;
  }
  return false;
}

bool is_expected_to_fail(const Path& folder) { return is_listed(folder, "expected_failures.txt"); }

class Backend : public testing::TestWithParam<Path> {
 protected:
  /// A case with the same data, for the model that `write` puts into it.
  static Report test_rewritten(const std::function<void(const Model&, const Path&)>& write) {
    const ScratchFolder folder;
    for (const auto& entry : fs::directory_iterator(GetParam())) {
      if (entry.is_directory())
        fs::create_directory_symlink(entry, folder / entry.path().filename());
    }
    write(Model::load(GetParam() / "model.onnx"), folder.path());
    return run_tests({folder.path()}, {}, {.threads = 1});
  }

  /// Whatever inference claims about an output must be what the expected one has.
  static void expect_consistent_types() {
    Module module = Model::load(GetParam() / "model.onnx").state().module.clone();
    infer(module).require_valid();
    for (size_t i = 0; i < module.graph->outputs.size(); ++i) {
      const Type& inferred = module.graph->results()[i]->type;
      const Value expected =
          read_onnx_value(read_file(GetParam() / str("test_data_set_0/output_{}.pb", i)).view,
                          module.graph->outputs[i].declared.type)
              .value;
      if (!expected.is_tensor() || !inferred.is_tensor()) continue;
      EXPECT_EQ(inferred.dtype, expected.tensor().dtype());
      EXPECT_TRUE(!inferred.shape ||
                  std::ranges::equal(*inferred.shape, to_dims(expected.tensor().shape()),
                                     std::not_fn(differ)))
          << "inferred " << to_string(inferred) << " for " << to_string(expected.tensor());
    }
  }
};

TEST_P(Backend, GivesTheExpectedOutputs) {
  const Report direct = run_tests({GetParam()}, {}, {.threads = 1});
  ASSERT_EQ(direct.ok, !is_expected_to_fail(GetParam())) << direct.text;
  if (!direct.ok) return;
  expect_consistent_types();
  const std::map<std::string, Report> routes = {
      {"reference", run_tests({GetParam()}, {}, {onnxkit::Backend::Reference, 1})},
      {"openblas", run_tests({GetParam()}, {}, {onnxkit::Backend::OpenBlas, 1})},
      {"convert", test_rewritten([](const Model& model, const Path& to) {
         convert(model, to / "model.okm");
       })},
      {"simplify", test_rewritten([](const Model& model, const Path& to) {
         simplify(model, to / "model.onnx");
       })}};
  const bool needs_float32 = is_listed(GetParam(), "float16_as_written.txt");
  for (const auto& [route, report] : routes) {
    // It rounds each node's result too, but simplifying may have made the nodes one.
    if (needs_float32 && route == "openblas") continue;
    EXPECT_EQ(report.ok, !needs_float32 || route != "reference") << route << ": " << report.text;
  }
}

/// The case's model with each size of its float inputs open, and its other inputs as constants.
Module with_open_sizes(const Path& folder, Sizes& sizes) {
  Module module = Model::load(folder / "model.onnx").state().module.clone();
  Graph& graph = *module.graph;
  for (size_t i = 0, file = 0; i < graph.inputs.size(); ++i) {
    Edge& input = *graph.inputs[i];
    if (input.default_value) continue;
    const Path path = folder / str("test_data_set_0/input_{}.pb", file++);
    const Value value = read_onnx_value(read_file(path).view, input.type).value;
    if (!input.type.is_tensor()) continue;
    if (!is_float(input.type.dtype) || value.tensor().rank() == 0) {
      input.default_value = value.tensor().clone();
      continue;
    }
    input.type.shape = Dims(value.tensor().rank());
    for (size_t axis = 0; axis < input.type.shape->size(); ++axis) {
      name_apart(graph, {{i, axis}});
      sizes[axis_symbol(graph, {i, axis})] = value.tensor().shape()[axis];
    }
  }
  freeze_defaults(graph);
  inline_functions(module);
  return module;
}

bool holds(const Guards& guards, const Sizes& sizes) {
  return std::ranges::none_of(guards, [&](const Guard& g) { return g.condition.fails_for(sizes); });
}

TEST_P(Backend, HasGuardsThatSayWhatItsShapeRulesSay) {
  if (is_expected_to_fail(GetParam())) return;
  Sizes usual;
  Module open = with_open_sizes(GetParam(), usual);
  // Some of ONNX's functions can be expanded only for fixed sizes.
  if (!unsupported_operators(open).empty()) return;
  Inferred inferred = infer(open);
  const auto& [checked, granted] = inferred.guards[open.graph.get()];
  const bool is_all_guarded =
      std::ranges::none_of(open.graph->nodes(), &Node::checks_data) && inferred.undecided.empty();
  ASSERT_TRUE(inferred.problems.empty()) << inferred.problems[0].what();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  for (int trial = 0; trial < 8 && !usual.empty(); ++trial) {
    Sizes sizes = usual;
    auto& [name, size] = *std::next(sizes.begin(), random() % sizes.size());
    const int64_t old_size =
        std::exchange(size, std::array<int64_t, 4>{0, 1, 2, size + 1}[trial % 4]);
    for (auto& entry : sizes) {
      if (trial >= 4 && entry.second == old_size) entry.second = size;
    }
    if (!holds(granted, sizes)) continue;
    SCOPED_TRACE(describe(sizes));
    Module sized = open.clone();
    for (Edge* input : sized.graph->inputs) {
      for (size_t i = 0; input->type.shape && i < input->type.shape->size(); ++i)
        input->type.shape->at(i) = input->type.shape->at(i).substituted(sizes);
    }
    const std::vector<Error> problems = infer(sized).problems;
    if (!holds(checked, sizes)) {
      // A division by a size of zero shows only in a run.
      if (!problems.empty()) continue;
      const auto inputs = sample_inputs(*sized.graph, {}, {});
      EXPECT_THROW(run_as_written(sized, inputs, {}, {}), Error);
    } else if (is_all_guarded) {
      ASSERT_TRUE(problems.empty()) << problems[0].what();
      for (size_t i = 0; i < open.graph->outputs.size(); ++i) {
        Dims predicted = open.graph->results()[i]->type.shape.value_or(Dims{});
        const Dims actual = sized.graph->results()[i]->type.shape.value_or(Dims{});
        for (size_t axis = 0; axis < predicted.size(); ++axis)
          EXPECT_FALSE(differ(predicted[axis].substituted(sizes), actual.at(axis)));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Onnx, Backend, testing::ValuesIn(all_cases()), [](const auto& info) {
  std::string name = name_of(info.param);
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '/'; }, '_');
  return name;
});

}  // namespace

}  // namespace onnxkit::test
