#include "passes/rebatch.hpp"

#include "core/cast.hpp"
#include "ops/interpreter.hpp"
#include "passes/infer.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

TEST(OpenBatch, GivesEachRowWhatTheOriginalGaveIt) {
  struct Case {
    const char* model;
    int64_t old_size;
    /// For the three rows [0,1], [2,3] and [4,5].
    Shape shape;
    Ints elements;
  };
  const std::vector<Case> cases = {
      {.model = "g (int64[1,2] x) => (y) <int64[3] s = {1,2,1}> { y = Reshape(x, s) }",
       .old_size = 1,
       .shape = {3, 2, 1},
       .elements = {0, 1, 2, 3, 4, 5}},
      {.model = "g (int64[4,2] x) => (y) <int64[2] s = {8,1}> { y = Reshape(x, s) }",
       .old_size = 4,
       .shape = {6, 1},
       .elements = {0, 1, 2, 3, 4, 5}},
      {.model =
           "g (int64[1,2] x) => (y) <int64[1,1] token = {9}> { y = Concat <axis=1> (token, x) }",
       .old_size = 1,
       .shape = {3, 3},
       .elements = {9, 0, 1, 9, 2, 3, 9, 4, 5}},
      {.model = "g (int64[2,2] x) => (y) <int64[2,2] b = {10,20,10,20}> { y = Add(x, b) }",
       .old_size = 2,
       .shape = {3, 2},
       .elements = {10, 21, 12, 23, 14, 25}},
      {.model = R"(g (int64[2,2] x) => (y) <int64[1] one = {1}, int64[3] s = {2,2,2}>
                   { a = Unsqueeze(x, one) y = Expand(a, s) })",
       .old_size = 2,
       .shape = {3, 2, 2},
       .elements = {0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5}}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c.model);
    Module module = parse(c.model);
    open_batch(module, c.old_size, "batch");
    infer(module).require_valid();
    EXPECT_EQ(to_string(module.graph->inputs[0]->type), "int64[batch,2]");
    const Tensor result =
        interpret(*module.graph, {tensor_of<int64_t>({3, 2}, {0, 1, 2, 3, 4, 5})}).at(0).tensor();
    EXPECT_EQ(result.shape(), c.shape);
    EXPECT_EQ(to_vector<int64_t>(result), c.elements);
  }
}

TEST(OpenBatch, RefusesWhatCannotTakeAnotherBatch) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"g (float[2,2] x) => (y) { y = Neg(x) }", "no input has a batch of 1"},
      {"g (float[1,2] x) => (y) { y = ReduceMax(x) }", "cannot change at the ReduceMax node"},
      {R"(g (float[1,2] x, bool c) => (y) { y = If(c) <
            then_branch = t () => (p) { p = Abs(x) }, else_branch = e () => (q) { q = Neg(x) }> })",
       "cannot change at the If node"}};
  for (const auto& [model, words] : cases) {
    Module module = parse(model);
    EXPECT_THAT([&] { open_batch(module, 1, "batch"); }, is_refused(words));
  }
}

}  // namespace
}  // namespace onnxkit::test
