#include <thread>

#include "api/state.hpp"
#include "core/cast.hpp"

#include "support/allocations.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

Value run_on(Executor& executor, const std::vector<NamedValue>& inputs) {
  return executor.run(inputs).at(0).value;
}

TEST(Executor, TakesADefaultOrItsOverride) {
  Executor executor(parse("g (float[1] x, float[1] k = {2}) => (y) { y = Mul(x, k) }"), {});
  const NamedValue x{"x", vector_of<float>({3})};
  EXPECT_THAT(run_on(executor, {x}), agrees_with(vector_of<float>({6})));
  EXPECT_THAT(run_on(executor, {x, {"k", vector_of<float>({5})}}),
              agrees_with(vector_of<float>({15})));
  EXPECT_THAT(run_on(executor, {x}), agrees_with(vector_of<float>({6})));
}

TEST(Executor, RefusesWrongInputs) {
  Executor executor(parse("g (float[n,2] x) => (y) { y = Relu(x) }"), {});
  EXPECT_THAT([&] { run_on(executor, {}); }, is_refused("input 'x' (float32[n,2]) has no value"));
  EXPECT_THAT([&] { run_on(executor, {{"x", random_floats({1, 3})}}); },
              is_refused("needs float32[n,2], but gets float32[1,3]"));
  EXPECT_THAT([&] { run_on(executor, {{"x", random_floats({1, 2})}, {"z", None{}}}); },
              is_refused("no input 'z'"));
}

TEST(Executor, EndsAnEndlessLoop) {
  Executor executor(parse("g (float x) => (y) <bool go = {1}> { y = Loop(, go, x) <body = b (i, c, "
                          "v) => (c, v) {}> }"),
                    {.time_limit = 0.05});
  EXPECT_THAT([&] { run_on(executor, {{"x", scalar_of(1.0F)}}); }, is_refused("timed out"));
}

TEST(Executor, WritesAResultOfAGivenShapeStraightIntoABufferThatFits) {
  Executor executor(parse("g (float[1] x, int64[2] shape) => (y) { y = Expand(x, shape) }"),
                    {.threads = 1});
  const auto inputs_for = [](float x, const Ints& shape) {
    return std::vector<NamedValue>{{"x", vector_of<float>({x})}, {"shape", vector_of(shape)}};
  };
  std::vector<float> buffer(6);
  std::vector<NamedValue> outputs = {{"y", Tensor(DType::Float32, {2, 3}, buffer.data())}};
  const auto inputs = inputs_for(1, {2, 3});
  executor.run(inputs, outputs);
  const int64_t before = allocations();
  executor.run(inputs, outputs);
  EXPECT_EQ(allocations(), before);
  EXPECT_THAT(buffer, testing::Each(1));

  executor.run(inputs_for(2, {3, 2}), outputs);
  EXPECT_THAT(outputs[0].value, agrees_with(tensor_of({3, 2}, std::vector<float>(6, 2))));
  EXPECT_THAT(buffer, testing::Each(1));
}

TEST(Session, ServesSeveralThreadsAndShapesAtOnce) {
  Module module =
      parse("g (float[n,64] x, float[64,64] w) => (y) { t = MatMul(x, w) y = Softmax(t) }");
  give_weights(module, 1);
  const Model model(std::make_shared<Model::State>(std::move(module)));
  const Session session(model, {.threads = 2});
  const Session reference(model, {Backend::Reference});
  std::vector<std::jthread> callers;
  for (unsigned caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (int64_t rows = 1; rows < 60; ++rows) {
        const std::vector<NamedValue> inputs = {{"x", random_floats({rows, 64}, caller)}};
        EXPECT_THAT(session.run(inputs)[0].value, agrees_with(reference.run(inputs)[0].value));
      }
    });
  }
}

TEST(Session, RepeatsARunInTheCallersBufferWithoutAllocating) {
  const Session session(Model::load(source_folder() / "examples/digits/digits.onnx"),
                        {.threads = 1});
  const std::vector<NamedValue> inputs = {{"image", random_floats({1, 1, 8, 8})}};
  std::vector<float> buffer(10);
  std::vector<NamedValue> outputs = {{"", Tensor(DType::Float32, {1, 10}, buffer.data())}};
  const int64_t at_first = allocations();
  session.run(inputs, outputs);
  const int64_t before = allocations();
  session.run(inputs, outputs);
  EXPECT_EQ(allocations(), before);
  EXPECT_GT(before, at_first);
  EXPECT_THAT(tensor_of({1, 10}, buffer), agrees_with(session.run(inputs)[0].value, {0, 0}));
}

}  // namespace

}  // namespace onnxkit::test
