// What a run allocates, shares and keeps.
#include "core/cast.hpp"
#include "support/allocations.hpp"
#include "support/models.hpp"
#include "support/running.hpp"

namespace onnxkit::test {
namespace {

Executor executor_for(const std::string& text, size_t weights) {
  Module module = parse(text);
  give_weights(module, weights);
  return {std::move(module), {}};
}

int64_t allocations_of(Executor& executor, const std::vector<NamedValue>& inputs,
                       std::vector<NamedValue>& outputs) {
  const int64_t before = allocations();
  executor.run(inputs, outputs);
  return allocations() - before;
}

constexpr const char* kLayers = R"(g (float[n,8] x, float[8,8] w, float[8] s) => (y) {
    a = MatMul(x, w) b = LayerNormalization(a, s) c = Mul(b, x) d = Softmax(c) y = MatMul(d, w) })";

TEST(State, ANewShapeAllocatesNothing) {
  Executor executor = executor_for(kLayers, 1);
  executor.run(inputs_of(executor.graph(), {{9, 8}}));
  for (const int64_t rows : {3, 7, 2}) {
    std::vector<NamedValue> outputs = {{"y", Tensor(DType::Float32, {rows, 8})}};
    const auto inputs = inputs_of(executor.graph(), {{rows, 8}});
    // The first run into a buffer makes room for a list of buffers.
    const int64_t count = allocations_of(executor, inputs, outputs);
    EXPECT_TRUE(rows == 3 || count == 0) << count;
  }
}

TEST(State, StepsOverwriteWhatTheyReadLast) {
  Executor executor = executor_for(kLayers, 1);
  EXPECT_EQ(executor.usual_program().plan().tenants.size(), 1);
}

TEST(State, SizesThatDependOnDataSettleInTheArena) {
  Executor executor = executor_for(R"(g (float[n,8] x, int64[2] shape, float[4,4] w) => (y) {
      r = Reshape(x, shape) a = MatMul(r, w) b = Relu(a) c = MatMul(b, w) y = ReduceSum(c) })",
                                   2);
  EXPECT_EQ(kernels_in(executor.usual_program().plan()),
            "Product<f32,f32>+Relu Product<f32,f32> ReduceSum");
  const std::vector<NamedValue> inputs = {{"x", random_floats({3, 8})},
                                          {"shape", vector_of(Ints{6, 4})}};
  std::vector<NamedValue> outputs;
  const int64_t first = allocations_of(executor, inputs, outputs);
  executor.run(inputs, outputs);
  const int64_t settled = allocations_of(executor, inputs, outputs);
  EXPECT_LT(settled, first / 4);
  const Value expected = outputs[0].value.tensor().clone();
  const std::vector<NamedValue> other = {inputs[0], {"shape", vector_of(Ints{4, 6})}};
  EXPECT_THAT([&] { executor.run(other); }, is_refused("cannot be multiplied"));
  EXPECT_THAT(executor.run(inputs)[0].value, agrees_with(expected, {0, 0}));
}

TEST(State, BodiesAndWhatFollowsThemAreLowered) {
  const std::string model = R"(g (float[n,8] x, bool c, float[8,8] w) => (y) {
      z = If(c) <then_branch = t () => (p) { a = MatMul(x, w) p = Relu(a) }, else_branch = e () => (q) { q = Neg(x) }>
      b = MatMul(z, w) y = Add(b, x) })";
  Executor executor = executor_for(model, 2);
  const Plan& plan = executor.usual_program().plan();
  EXPECT_EQ(kernels_in(plan), "If{Product<f32,f32>+Relu}{Formula<Neg>} Product<f32,f32>+residual");
  EXPECT_EQ(plan.steps.back().kind, Plan::Step::Foreseen);
}

TEST(State, AMaskIsMadeOnlyWhenSizesChange) {
  Executor executor = executor_for(R"(g (float[n,n] x) => (y) {
      s = Shape(x) ones = ConstantOfShape <value = float[1] {1}> (s) mask = Trilu(ones) y = Mul(x, mask) })",
                                   1);
  EXPECT_EQ(kernels_in(executor.usual_program().plan()), "Formula<Mul>");
  for (const int64_t size : {2, 2, 3, 2}) {
    const Tensor x = random_floats({size, size});
    Tensor expected = x.clone();
    for (int64_t i = 0; i < size * size; ++i) {
      if (i % size < i / size) expected.as<float>()[i] = 0;
    }
    EXPECT_THAT(executor.run(std::vector<NamedValue>{{"x", x}})[0].value, agrees_with(expected));
  }
}

TEST(State, KeepsNoTensorOfTheCallers) {
  Executor executor = executor_for(R"(g (float[n] x, seq(float) s, int64 i) => (y, z) {
      t = SequenceInsert(s, x) u = SequenceAt(t, i) y = Neg(u) z = Abs(x) })",
                                   3);
  for (const int64_t position : {1, 5}) {
    const auto memory = std::make_shared<float>(2);
    {
      const Tensor x(DType::Float32, {1}, memory.get(), memory);
      const std::vector<NamedValue> inputs = {
          {"x", x}, {"s", Sequence{x}}, {"i", scalar_of(position)}};
      if (position == 1) {
        EXPECT_THAT(executor.run(inputs)[0].value, agrees_with(vector_of<float>({-2})));
      } else {
        EXPECT_THAT([&] { executor.run(inputs); }, is_refused("out of range"));
      }
    }
    EXPECT_EQ(memory.use_count(), 1);
  }
}

TEST(State, OutlivesARefusal) {
  Executor executor = executor_for(R"(g (float[4,8] x, int64[2] i) => (y) {
      a = Neg(x) b = Gather(a, i) y = Abs(b) })",
                                   2);
  const std::vector<NamedValue> good = {{"x", random_floats({4, 8})}, {"i", vector_of(Ints{0, 1})}};
  std::vector<NamedValue> outputs = executor.run(good);
  executor.run(good, outputs);
  const std::vector<NamedValue> bad = {good[0], {"i", vector_of(Ints{0, 9})}};
  EXPECT_THAT([&] { executor.run(bad); }, is_refused("out of range"));
  EXPECT_EQ(allocations_of(executor, good, outputs), 0);
}

TEST(State, ResultsStayValidAfterTheNextRun) {
  Executor executor = executor_for("g (float[2] x) => (y, z, x) { y = Neg(x) z = Identity(y) }", 1);
  Tensor x = vector_of<float>({1, 2});
  std::vector<NamedValue> first = executor.run(std::vector<NamedValue>{{"x", x}});
  x.as<float>()[0] = 5;
  executor.run(std::vector<NamedValue>{{"x", x}});
  std::get<Tensor>(first[0].value).as<float>()[0] = 0;
  EXPECT_THAT(first[1].value, agrees_with(vector_of<float>({-1, -2})));
  EXPECT_THAT(first[2].value, agrees_with(vector_of<float>({1, 2})));
}

TEST(State, OutputsMayBeTheInputsOwnBuffers) {
  Executor executor = executor_for(
      "g (float[2] a, float[2] b) => (y, a) { t = Neg(b) y = Concat <axis=0> (t) }", 2);
  const std::vector<NamedValue> inputs = {{"a", vector_of<float>({1, 2})},
                                          {"b", vector_of<float>({3, 4})}};
  std::vector<NamedValue> outputs = inputs;
  executor.run(inputs, outputs);
  EXPECT_THAT(inputs[0].value, agrees_with(vector_of<float>({-3, -4})));
  EXPECT_THAT(inputs[1].value, agrees_with(vector_of<float>({1, 2})));
}

TEST(State, RunsThatOverlapDrawDifferentNumbers) {
  Executor executor = executor_for("g () => (y) { y = RandomUniform <shape=[4]> () }", 0);
  std::array<State, 2> states = {executor.new_state(), executor.new_state()};
  std::set<std::vector<float>> draws;
  for (int run = 0; run < 6; ++run) {
    std::vector<NamedValue> outputs;
    executor.run(states[run % 2], {}, outputs);
    draws.insert(to_vector<float>(outputs[0].value.tensor()));
  }
  EXPECT_EQ(draws.size(), 6);
}

/// Appends `turns` rows to a carried cache. Returns how many addresses it had, and its sum.
std::pair<int64_t, Value> grow_cache(int64_t heads, int turns) {
  Executor executor = executor_for(R"(g (float[h,n,2] past, float[h,1,2] row) => (present, sum)
      <int64[3] all = {0,1,2}> { present = Concat <axis=1> (past, row) sum = ReduceSum(present, all) })",
                                   2);
  State state = executor.new_state();
  state.carry(0, 0);
  std::vector<NamedValue> outputs;
  std::set<const void*> addresses;
  for (int turn = 0; turn < turns; ++turn) {
    std::vector<NamedValue> inputs = {
        {"row", tensor_of({heads, 1, 2}, Floats(2 * heads, static_cast<float>(turn)))}};
    if (turn == 0) inputs.push_back({"past", Tensor(DType::Float32, {heads, 0, 2})});
    executor.run(state, inputs, outputs);
    addresses.insert(state.carried(0).tensor().data());
  }
  return {addresses.size(), outputs[1].value};
}

TEST(State, ACarriedCacheGrowsInPlace) {
  const auto [places, sum] = grow_cache(1, 100);
  EXPECT_THAT(sum, agrees_with(tensor_of<float>({1, 1, 1}, {2 * 4950})));
  EXPECT_LE(places, 7);
  EXPECT_THAT(grow_cache(3, 100).second, agrees_with(tensor_of<float>({1, 1, 1}, {6 * 4950})));
}

TEST(State, ALoopAppendsToASequenceWithoutCopyingIt) {
  Executor executor = executor_for(R"(g (float[2] x, int64 turns) => (y) <bool yes = {1}> {
      empty = SequenceEmpty()
      all = Loop(turns, yes, empty) <body = b (i, go, s) => (go, t) {
        before = SequenceLength(s) step = Cast <to=1> (before) v = Add(x, step)
        t = If(go) <then_branch = a () => (p) { p = SequenceInsert(s, v) },
                    else_branch = e () => (q) { q = Identity(s) }> }>
      y = ConcatFromSequence <axis=0> (all) })",
                                   2);
  std::vector<NamedValue> outputs;
  const auto cost = [&](int64_t turns) {
    return allocations_of(executor, {{"x", vector_of<float>({0, 1})}, {"turns", scalar_of(turns)}},
                          outputs);
  };
  cost(3);
  EXPECT_THAT(outputs[0].value, agrees_with(vector_of<float>({0, 1, 1, 2, 2, 3})));
  EXPECT_LE(cost(500), 11 * cost(50));
}

}  // namespace
}  // namespace onnxkit::test
