#include "generate/last_position.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "passes/infer.hpp"
#include "support/models.hpp"
#include "support/running.hpp"

namespace onnxkit::test {
namespace {

constexpr int64_t kPositions = 5;

Tensor last_row(const Tensor& tensor) {
  const std::span row = tensor.as<float>().last(tensor.shape().back());
  return vector_of(Floats(row.begin(), row.end()));
}

struct Narrowed {
  /// The tensors whose last row is taken.
  std::string cuts;
  std::string kernels;
};

/// Holds the rewritten graph against the original.
Narrowed narrow(const std::string& nodes, const std::string& outputs = "y") {
  Module module =
      parse(str(R"(g (float[1,n,32] x, float[32,32] w, float[32] s, float[5,32] rows) => ({})
          <int64[1] last = {{-1}}, int64[1] along = {{1}}, int64[2] flat = {{-1,32}},
           int64[3] deep = {{1,-1,32}}, int64[3] halves = {{1,-1,16}}, float step = {{0.02}},
           uint8 zero = {{128}}, bool yes = {{1}}> {{ {} }})",
                outputs, nodes));
  give_weights(module, 1);
  const std::vector<NamedValue> inputs = inputs_of(*module.graph, {{1, kPositions, 32}});
  const std::vector<NamedValue> expected = Executor(module.clone(), {}).run(inputs);

  infer(module).require_valid();
  keep_last_position(*module.graph, 0);
  Strings cuts;
  for_each_node(*module.graph, [&](const Node& node) {
    if (node.op == "Gather") cuts.push_back(node.input(0)->name);
  });
  Executor executor(std::move(module), {});
  const std::vector<NamedValue> actual = executor.run(inputs);
  EXPECT_THAT(last_row(actual[0].value.tensor()),
              agrees_with(last_row(expected[0].value.tensor())));
  for (size_t i = 1; i < actual.size(); ++i)
    EXPECT_THAT(actual[i].value, agrees_with(expected[i].value));
  return {join(cuts, " "), kernels_in(executor.usual_program().plan())};
}

TEST(LastPosition, IsTakenBehindTheLastNodeThatMixesPositions) {
  const Narrowed result = narrow(R"(mixed = Softmax <axis=1> (x) a = MatMul(mixed, w) b = Add(a, x)
      c = LayerNormalization(b, s) d = MatMul(c, w) e = Add(d, s) y = Tanh(e))");
  EXPECT_EQ(result.cuts, "mixed x");
  EXPECT_THAT(result.kernels, testing::Not(testing::HasSubstr("MatMul")));
}

TEST(LastPosition, PassesThroughWhatTreatsEachRowAlone) {
  for (const char* nodes : {
           "a = Mul(x, x) m = ReduceMean(a, last) r = Sqrt(m) b = Div(x, r) y = MatMul(b, w)",
           "a = Reshape(x, flat) b = Gemm <transB=1> (a, w, s) y = Reshape(b, deep)",
           "q = QuantizeLinear(x, step, zero) a = DequantizeLinear(q, step, zero) y = MatMul(a, w)",
           "t = Transpose(w) u = Relu(t) y = MatMul(x, u)",
           R"(y = If(yes) <then_branch = t () => (p) { p = MatMul(x, w) },
                           else_branch = e () => (q) { q = Softmax <axis=1> (x) }>)",
       })
    EXPECT_EQ(narrow(nodes).cuts, "x") << nodes;
  EXPECT_EQ(narrow("a = Add(x, rows) y = MatMul(a, w)").cuts, "x rows");
}

TEST(LastPosition, StopsAtWhatMixesRows) {
  for (const char* mixer : {
           "a = LayerNormalization <axis=1> (x, s)",
           "a = CumSum(x, along)",
           "h = Reshape(x, halves) t = Softmax(h) a = Reshape(t, deep)",
           "f = Reshape(x, flat) a = Gemm <transA=1> (f, f)",
           "f = Reshape(x, flat) a = Gemm(f, w, rows)",
       })
    EXPECT_EQ(narrow(mixer + std::string(" y = MatMul(a, w)")).cuts, "a") << mixer;
}

TEST(LastPosition, LeavesWholeWhatOthersRead) {
  EXPECT_EQ(narrow("a = Relu(x) b = Neg(a) y = MatMul(b, w)", "y, a").cuts, "a");
  EXPECT_EQ(narrow("a = Relu(x) m = ReduceMean(a, along) y = Sub(a, m)").cuts, "a");
  EXPECT_EQ(narrow("a = Relu(x) f = Reshape(a, flat) t = Transpose(f) p = MatMul(t, f) "
                   "y = MatMul(f, p)")
                .cuts,
            "f");
  EXPECT_EQ(narrow("y = MatMul(x, w) z = Neg(y)", "y, z").cuts, "");
}

TEST(LastPosition, KeepsTheRangeAndTheKernelOfDynamicQuantisation) {
  const Narrowed result = narrow(R"(codes = QuantizeLinear(w, step, zero)
      q, scale, origin = DynamicQuantizeLinear(x) sums = MatMulInteger(q, codes, origin, zero)
      a = Cast <to=1> (sums) both = Mul(scale, step) y = Mul(a, both))");
  EXPECT_EQ(result.cuts, "q");
  EXPECT_THAT(result.kernels, testing::HasSubstr("Product<u8,s8>"));
}

}  // namespace
}  // namespace onnxkit::test
