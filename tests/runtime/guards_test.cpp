// The fast path refuses what the graph as written refuses, and says when it gives way to that.
#include "formats/okm.hpp"
#include "passes/input_sizes.hpp"
#include "passes/simplify.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"
#include "support/running.hpp"
#include "verify/run_as_written.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Case {
  std::string name, model;
  size_t weights;
  /// That the node with the check is gone, or has become part of a kernel.
  std::string kernels;
  std::vector<Shape> good, bad;
  std::string culprit;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

class DroppedCheck : public testing::TestWithParam<Case> {
 protected:
  static Module model() {
    Module module = parse(GetParam().model);
    give_weights(module, GetParam().weights);
    return module;
  }

  static void expect_as_written(Module module) {
    const Module original = model();
    Executor executor(std::move(module), {});
    EXPECT_EQ(kernels_in(executor.usual_program().plan()), GetParam().kernels);
    const auto good = inputs_of(executor.graph(), GetParam().good);
    const Value expected = run_as_written(original, good, {}, {})[0].value;
    EXPECT_THAT(executor.run(good)[0].value, agrees_with(expected, {1e-4, 1e-5}));
    EXPECT_THAT([&] { executor.run(inputs_of(executor.graph(), GetParam().bad)); },
                is_refused(GetParam().culprit));
    EXPECT_THAT(executor.run(good)[0].value, agrees_with(expected, {1e-4, 1e-5}));
  }
};

TEST_P(DroppedCheck, StillRefuses) { expect_as_written(model()); }

TEST_P(DroppedCheck, StillRefusesFromANativeFile) {
  Module module = model();
  simplify(module, {.keeps_origins = true});
  const ScratchFolder folder;
  write_okm(module, folder / "m.okm");
  Module loaded = read_okm(read_file(folder / "m.okm"));
  name_input_sizes(*loaded.graph);
  EXPECT_THAT([&] { run_as_written(loaded, inputs_of(*loaded.graph, GetParam().bad), {}, {}); },
              is_refused(GetParam().culprit));
  expect_as_written(std::move(loaded));
}

INSTANTIATE_TEST_SUITE_P(
    Guards, DroppedCheck,
    testing::Values(
        Case{.name = "reshape_between_reshapes",
             .model = R"(g (float[n,4] x) => (y) <int64[3] one = {1,2,2}, int64[1] flat = {-1}> {
                 a = Reshape(x, one) b = Reshape(a, flat) y = Neg(b) })",
             .weights = 1,
             .kernels = "Formula<Neg>",
             .good = {{1, 4}},
             .bad = {{3, 4}},
             .culprit = "Reshape"},
        Case{.name = "squeeze_and_unsqueeze",
             .model = R"(g (float[n,4] x) => (y) <int64[1] first = {0}> {
                 a = Squeeze(x, first) b = Unsqueeze(a, first) y = Abs(b) })",
             .weights = 1,
             .kernels = "Formula<Abs>",
             .good = {{1, 4}},
             .bad = {{2, 4}},
             .culprit = "Squeeze"},
        Case{.name = "split_under_a_transpose",
             .model = R"(g (float[3,n] x) => (y) <int64[2] parts = {2,6}> {
                 a, b = Split <axis=1> (x, parts) y = Transpose(b) })",
             .weights = 1,
             .kernels = "StridedCopy",
             .good = {{3, 8}},
             .bad = {{3, 4}},
             .culprit = "Split"},
        Case{.name = "bias_of_a_convolution",
             .model = "g (float[1,2,5] x, float[n] b, float[3,2,1] w) => (y) { y = Conv(x, w, b) }",
             .weights = 2,
             .kernels = "Transpose Convolution<direct,f32>+bias Transpose",
             .good = {{1, 2, 5}, {3}},
             .bad = {{1, 2, 5}, {2}},
             .culprit = "Conv"},
        Case{.name = "node_that_is_only_measured",
             .model = R"(g (float[n] a, float[m] b) => (y) {
                 s = Add(a, b) t = Shape(s) z = ConstantOfShape(t) y = Concat <axis=0> (z, a) })",
             .weights = 2,
             .kernels = "Concat",
             .good = {{3}, {1}},
             .bad = {{3}, {2}},
             .culprit = "Add"},
        Case{.name = "inside_a_branch",
             .model = R"(g (float[n,4] x) => (y) <int64[3] one = {1,2,2}, int64[1] flat = {-1},
                                                  float low = {-99}> {
                 m = ReduceMax <keepdims=0> (x) c = Greater(m, low)
                 y = If(c) <then_branch = t () => (p) { a = Reshape(x, one) b = Reshape(a, flat) p = Neg(b) },
                            else_branch = e () => (q) { q = Reshape(x, flat) }> })",
             .weights = 1,
             .kernels = "ReduceMax Greater If{Formula<Neg>}{}",
             .good = {{1, 4}},
             .bad = {{3, 4}},
             .culprit = "Reshape"},
        Case{.name = "on_a_size_that_depends_on_data",
             .model = R"(g (float[n] x) => (y) <int64[2] square = {2,2}, int64[1] flat = {-1},
                                                float low = {-99}> {
                 c = Greater(x, low) k = Compress(x, c) a = Reshape(k, square) y = Reshape(a, flat) })",
             .weights = 1,
             .kernels = "Greater Compress",
             .good = {{4}},
             .bad = {{600}},
             .culprit = "Reshape"}),
    [](const auto& info) { return info.param.name; });

TEST(Guards, OfABranchThatIsNotTakenCostNothing) {
  Executor executor(parse(R"(g (float[n,4] x) => (y) <int64[1] four = {4}, float high = {99}> {
      m = ReduceMax <keepdims=0> (x) c = Greater(m, high)
      y = If(c) <then_branch = t () => (p) { p = Reshape(x, four) }, else_branch = e () => (q) { q = Neg(x) }> })"),
                    {});
  const Messages messages;
  EXPECT_EQ(executor.run(inputs_of(executor.graph(), {{3, 4}}))[0].value.tensor().size(), 12);
  EXPECT_THAT(messages.lines, IsEmpty());
}

TEST(Guards, AnInvalidNodeIsNoFaultUntilItsBranchIsTaken) {
  for (const char* nodes :
       {"p = ReduceSum(x, nine)", "p = MatMul(x, w)", "t = MatMul(x, v) p = Add(t, nine)",
        "t = Gather(w, nine) p = Neg(t)",
        "t = Unsqueeze(x, zero) p = RNN <hidden_size=2> (t, input, state, bias)"}) {
    Module module =
        parse(str(R"(g (float[2,4] x, bool c, float[3,3] w, float[4,1] v, float[1,2,4] input,
        float[1,2,2] state, float[1,1] bias) => (y) <int64[1] nine = {{9}}, int64[1] zero = {{0}}> {{
        y = If(c) <then_branch = a () => (p) {{ {} }}, else_branch = b () => (q) {{ q = Neg(x) }}> }})",
                  nodes));
    give_weights(module, 2);
    Executor executor(std::move(module), {});
    const auto run_with = [&](bool taken) {
      return executor.run(
          std::vector<NamedValue>{{"x", random_floats({2, 4})}, {"c", scalar_of(taken)}});
    };
    EXPECT_EQ(run_with(false)[0].value.tensor().size(), 8) << nodes;
    EXPECT_THAT([&] { run_with(true); }, is_refused("node that makes")) << nodes;
  }
}

TEST(Guards, WeightsAreCheckedThoughTheInputsRankIsUnknown) {
  Module module = parse(R"(g (float[n,2,4] x, float[1,2,4] w, float[1,2,2] r, float[1,1] b) => (y) {
      t = Squeeze(x) y = RNN <hidden_size=2> (t, w, r, b) })");
  give_weights(module, 1);
  Executor executor(std::move(module), {});
  EXPECT_THAT([&] { executor.run(inputs_of(executor.graph(), {{3, 2, 4}})); }, is_refused("RNN"));
}

TEST(Guards, SizesOfOneNameThatDifferStayOnTheFastPath) {
  Executor executor(parse(R"(g (float[n] a, float[n] b) => (y) {
      s = Shape(b) e = Expand(a, s) y = Neg(e) })"),
                    {});
  const Messages messages;
  for (int run = 0; run < 2; ++run) {
    Profile profile;
    std::vector<NamedValue> outputs;
    const std::vector<NamedValue> inputs = {{"a", vector_of<float>({7})},
                                            {"b", random_floats({2})}};
    executor.run(inputs, outputs, &profile);
    EXPECT_THAT(outputs[0].value, agrees_with(vector_of<float>({-7, -7})));
    EXPECT_NE(profile.back().node->kernel, nullptr);
  }
  EXPECT_THAT(messages.lines, ElementsAre(HasSubstr("'n' is 1 in input 'a' but 2 in 'b'")));
}

TEST(Guards, AComputedZeroCopiesWithANote) {
  Executor executor(parse(R"(g (float[2,3] x, float[n] z) => (y) <int64[1] rest = {-1}> {
      s = Shape(z) t = Concat <axis=0> (s, rest) r = Reshape(x, t) y = Shape(r) })"),
                    {});
  const Messages messages;
  const auto shape_for = [&](int64_t length) {
    return executor.run(inputs_of(executor.graph(), {{2, 3}, {length}}))[0].value;
  };
  EXPECT_THAT(shape_for(3), agrees_with(vector_of(Ints{3, 2})));
  EXPECT_THAT(messages.lines, IsEmpty());
  for (int run = 0; run < 2; ++run) EXPECT_THAT(shape_for(0), agrees_with(vector_of(Ints{2, 3})));
  EXPECT_THAT(messages.lines,
              ElementsAre(testing::AllOf(HasSubstr("as written"), HasSubstr("Reshape"),
                                         HasSubstr("n is 0"))));
}

TEST(Guards, AFileHasNoneThatItsNodesStillCheck) {
  Module module = parse("g (float[n] a, float[m] b) => (y) { t = Identity(a) y = Add(t, b) }");
  simplify(module);
  EXPECT_EQ(operators_in(module), "Add");
  EXPECT_THAT(describe_guards(*module.graph), IsEmpty());
}

TEST(Guards, AFileTrustsNamesOnlyOnRequest) {
  const std::string text = "g (float[n] a, float[n] b) => (y) { s = Shape(b) y = Expand(a, s) }";
  Module careful = parse(text);
  simplify(careful);
  EXPECT_EQ(operators_in(careful), "Shape Expand");
  Module trusting = parse(text);
  simplify(trusting, {.trusts_names = true});
  EXPECT_EQ(operators_in(trusting), "");
  EXPECT_THAT(describe_guards(*trusting.graph),
              ElementsAre("the shared name 'n' needs a[0] (n) = b[0] (n)"));
}

}  // namespace
}  // namespace onnxkit::test
