// Float16 and bfloat16 models: which kernels run them, and where they still round.
#include <cmath>

#include "core/cast.hpp"
#include "kernels/pack.hpp"
#include "kernels/pack_halves.hpp"
#include "ops/interpreter.hpp"
#include "support/models.hpp"
#include "support/running.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Small enough for a sum of a few hundred products to be near 1.
Tensor random_weights(DType dtype, const Shape& shape, unsigned seed) {
  Tensor values = random_floats(shape, seed);
  for (float& x : values.as<float>()) x *= is_integer(dtype) ? 16 : 0.125F;
  return cast(values, dtype);
}

/// The inputs from `first` on become weights of their own types.
Module with_weights(const std::string& text, size_t first) {
  Module module = parse(text);
  std::vector<Edge*>& inputs = module.graph->inputs;
  for (size_t i = first; i < inputs.size(); ++i) {
    const Type type = inputs[i]->type;
    static_cast<Fact&>(*inputs[i]) =
        Fact::of(Weight(random_weights(type.dtype, type.static_shape().value(), 100 + i)));
  }
  inputs.resize(first);
  return module;
}

std::string kernels_of(Module module) {
  Executor executor(std::move(module), {.threads = 1, .lowering = {.repeated = true}});
  return kernels_in(executor.usual_program().plan());
}

/// Compares with the interpreter, which rounds each node, and returns the kernels that ran.
[[nodiscard]] std::string check(const std::string& text, size_t weights) {
  SCOPED_TRACE(text);
  Module module = with_weights(text, weights);
  const std::vector<NamedValue> inputs = sample_inputs(*module.graph, {}, {});
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const NamedValue& input : inputs) values.push_back(input.value);
  const std::vector<Value> expected = interpret(*module.graph, values);
  Executor executor(std::move(module), {.threads = 2, .lowering = {.repeated = true}});
  const std::vector<NamedValue> outputs = executor.run(inputs);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_THAT(outputs[i].value, agrees_with(expected[i], {4e-3, 4e-3}));
  return kernels_in(executor.usual_program().plan());
}

/// The first output of a model whose one input is the list `x`.
Floats result_of(const std::string& text, const Floats& x, Engine::Kind engine = Engine::Fastest) {
  Module module = parse(text);
  const std::vector<NamedValue> inputs = {
      {"x", cast(vector_of(x), module.graph->inputs[0]->type.dtype)}};
  Executor executor(std::move(module), {.engine = engine, .threads = 1});
  return to_vector<float>(executor.run(inputs)[0].value.tensor());
}

std::string_view bytes_in(const Panels& panels) {
  return {static_cast<const char*>(panels.data), static_cast<size_t>(panels.byte_size())};
}

TEST(HalfModels, PackAsTheirFloat32ValuesDo) {
  const std::vector<std::pair<Shape, ColumnAxis>> cases = {{{3, 20}, ColumnAxis::Last},
                                                           {{700, 1001}, ColumnAxis::Last},
                                                           {{1001, 700}, ColumnAxis::First},
                                                           {{19, 5, 3, 2}, ColumnAxis::First},
                                                           {{2, 24, 7}, ColumnAxis::Leading}};
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    for (const auto& [shape, axis] : cases) {
      const Weight weight = packed_halves(random_weights(dtype, shape, 1), axis);
      EXPECT_TRUE(bytes_in(weight.panels()) == bytes_in(pack(weight.load(), *weight.packing())))
          << str("{}{}", dtype, shape);
    }
  }
}

TEST(HalfModels, PanelsThatAreInUseAreShared) {
  const Weight weight =
      packed_halves(random_weights(DType::Float16, {20, 3}, 1), ColumnAxis::First);
  const Panels first = weight.panels();
  EXPECT_EQ(weight.panels().data, first.data);
}

TEST(HalfModels, ProductsReadNarrowWeights) {
  EXPECT_EQ(check("g (float16[2,3,130] x, float16[130,150] w, float16[150] b) => (y) {"
                  "p = MatMul(x, w) s = Add(p, b) y = Relu(s) }",
                  1),
            "Cast Product<f32,f16>+bias+Relu Cast");
  EXPECT_EQ(check("g (bfloat16[3,130] x, bfloat16[150,130] w) => (y) {"
                  "y = Gemm <transB=1> (x, w) }",
                  1),
            "Cast Product<f32,bf16> Cast");
  EXPECT_EQ(check("g (float16[3,130] x, float16[2,75,130] w) => (y) <int64[2] s = {150,130}> {"
                  "m = Reshape(w, s) t = Transpose(m) y = MatMul(x, t) }",
                  1),
            "Cast Product<f32,f16> Cast");
}

TEST(HalfModels, Float32ModelsKeepWeightsThatAreStoredNarrow) {
  EXPECT_EQ(check("g (float[3,130] x, float16[130,150] w) => (y) {"
                  "wide = Cast <to=1> (w) y = MatMul(x, wide) }",
                  1),
            "Product<f32,f16>");
}

TEST(HalfModels, DequantisedWeightsKeepTheirWidth) {
  EXPECT_EQ(check("g (float16[3,130] x, int8[130,150] codes) => (y) <float16 scale = {8192}> {"
                  "w = DequantizeLinear(codes, scale) y = MatMul(x, w) }",
                  1),
            "Cast Product<f32,int8> Cast");
}

TEST(HalfModels, ConvolutionsAndRecurrentLayersRunFast) {
  EXPECT_EQ(check("g (float16[1,48,6,6] x, float16[96,48,2,2] w) => (y) { y = Conv(x, w) }", 1),
            "Cast Transpose Convolution<direct,f16> Cast Transpose");
  EXPECT_THAT(check("g (float16[1,64,6,6] x, float16[64,80,2,2] w) => (y) {"
                    "y = ConvTranspose(x, w) }",
                    1),
              HasSubstr("Convolution<transposed>"));
  EXPECT_EQ(check("g (float16[3,1,70] x, float16[1,256,70] w, float16[1,256,64] r) => (y) {"
                  "y = LSTM <hidden_size=64> (x, w, r) }",
                  1),
            "Cast Recurrence<lstm> Cast");
}

TEST(HalfModels, WinogradStopsAtItsAllowance) {
  EXPECT_THAT(check("g (float16[1,48,16,16] x, float16[48,48,3,3] w) => (y) {"
                    "y = Conv <pads=[1,1,1,1]> (x, w) }",
                    1),
              HasSubstr("Convolution<winograd>"));
  // Each layer's transformed filters take 46 MiB.
  EXPECT_THAT(kernels_of(with_weights("g (float16[1,512,16,16] x, float16[512,512,3,3] w) => (y) {"
                                      "t = Conv <pads=[1,1,1,1]> (x, w) "
                                      "y = Conv <pads=[1,1,1,1]> (t, w) }",
                                      1)),
              HasSubstr("Convolution<winograd> Convolution<direct,f16>"));
}

TEST(HalfModels, TablesStayNarrow) {
  EXPECT_EQ(check("g (int64[5] i, float16[200,100] table) => (y) {"
                  "e = Gather(table, i) y = Tanh(e) }",
                  1),
            "Lookup<f16> Formula<Tanh> Cast");
  EXPECT_EQ(check("g (int64[5] i, float16[200,100] table) => (y) {"
                  "e = Gather(table, i) t = Transpose(table) y = MatMul(e, t) }",
                  1),
            "Lookup<f16> Product<f32,f16> Cast");
}

TEST(HalfModels, AHugeWeightThatNoKernelReadsNarrowKeepsItsNodeNarrow) {
  const auto plan_for = [](int64_t rows) {
    Module module =
        parse(str("g (float16[1024] x, float16[{},1024] w) => (y) {{"
                  "y = Add(x, w) }}",
                  rows));
    static_cast<Fact&>(*module.graph->inputs[1]) =
        Fact::of(Weight(Tensor(DType::Float16, {rows, 1024})));
    module.graph->inputs.pop_back();
    return kernels_of(std::move(module));
  };
  EXPECT_EQ(plan_for(100), "Cast Formula<Add> Cast");
  EXPECT_EQ(plan_for(5000), "Add");
}

TEST(HalfModels, ANormalisationInPartsDoesNotOverflow) {
  const std::string model = R"(g (float16[4] x) => (y)
      <float[4] gains = {1,2,3,4}, float small = {0.001}, int64[1] last = {-1}> {
    gain = Cast <to=10> (gains)
    epsilon = CastLike(small, x)
    mean = ReduceMean(x, last)
    d = Sub(x, mean)
    squares = Mul(d, d)
    variance = ReduceMean(squares, last)
    padded = Add(variance, epsilon)
    deviation = Sqrt(padded)
    n = Div(d, deviation)
    y = Mul(n, gain) })";
  const Floats x = {1000, -1000, 1000, -1000};
  EXPECT_EQ(kernels_of(parse(model)), "Cast Rows<layer norm> Cast");
  EXPECT_THAT(result_of(model, x), ElementsAre(1, -2, 3, -4));
  EXPECT_THAT(result_of(model, x, Engine::Plain), ElementsAre(0, 0, 0, 0));
}

TEST(HalfModels, GeluIsRecognisedByItsRoundedConstants) {
  // The numbers are the bits of 1.414, 1 and 0.5.
  EXPECT_EQ(check(R"(g (float16[40] x) => (y)
                       <float16 root = {15784}, float16 one = {15360}, float16 half = {14336}> {
                     a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half) })",
                  1),
            "Cast Formula<Gelu> Cast");
}

TEST(HalfModels, ACastWhoseValueIsSeenStillRounds) {
  const auto after_cast = [](const std::string& rest) {
    return result_of("g (float[2] x) => (y) { a = Abs(x) h = Cast <to=10> (a) " + rest + " }",
                     {2049, 1e6});
  };
  EXPECT_THAT(after_cast("y = Cast <to=1> (h)"), ElementsAre(2048, INFINITY));
  EXPECT_THAT(after_cast("n = Neg(h) t = Transpose(n) y = Cast <to=1> (t)"),
              ElementsAre(-2048, -INFINITY));
  EXPECT_THAT(after_cast("y = IsInf(h)"), ElementsAre(0, 1));
  // What the rounding lost, and the rounded value in arithmetic as well.
  EXPECT_EQ(after_cast("back = Cast <to=1> (h) rest = Sub(a, back) s = Add(h, h) "
                       "twice = Cast <to=1> (s) y = Add(rest, twice)")[0],
            4097);
  EXPECT_THAT(result_of("g (int64[1] x) => (y) { h = Cast <to=10> (x) s = Add(h, h) "
                        "y = Cast <to=1> (s) }",
                        {2049}),
              ElementsAre(4096));
}

TEST(HalfModels, ACastBackToNarrowArithmeticDoesNotSplitAttention) {
  const std::string kernels = check(
      R"(g (float16[1,2,8,16] q, float16[1,2,16,8] k, float16[1,2,8,16] v) => (y) {
           s = MatMul(q, k) wide = Cast <to=1> (s) p = Softmax(wide) h = Cast <to=10> (p)
           y = MatMul(h, v) })",
      3);
  EXPECT_THAT(kernels, HasSubstr("Attention"));
}

TEST(HalfModels, StepsSeeRoundedValues) {
  // 3 times the nearest float16 to a third is just under 1, and rounds to 1.
  for (const char* step : {"Floor(p)", "Cast <to=7> (p)", "Equal(p, one)"}) {
    EXPECT_THAT(result_of(str("g (float16[1] x) => (y) <float16 three = {{16896}}, "
                              "float16 one = {{15360}}> {{ p = Mul(x, three) y = {} }}",
                              step),
                          {1.0F / 3}),
                ElementsAre(1))
        << step;
  }
}

TEST(HalfModels, OtherOperatorsKeepTheirTypes) {
  EXPECT_EQ(check(R"(g (float16[6] x) => (y) <int64 first = {0}> {
                       t = Tanh(x) s = SequenceConstruct(t, x) u = SequenceAt(s, first)
                       y = Exp(u) })",
                  1),
            "Cast Formula<Tanh> Cast SequenceConstruct SequenceAt Cast Formula<Exp> Cast");
  EXPECT_THAT(check(R"(g (float16[6] x) => (y) <float16 scale = {14336}> {
                         t = Add(x, x) q = QuantizeLinear(t, scale) d = DequantizeLinear(q, scale)
                         y = Exp(d) })",
                    1),
              HasSubstr("Cast QuantizeLinear Dequantise<u8> Formula<Exp>"));
}

TEST(HalfModels, ACacheIsNotWidenedOnItsWayThrough) {
  EXPECT_EQ(check("g (float16[9,4] past, float16[1,4] x) => (present) {"
                  "t = Tanh(x) present = Concat <axis=0> (past, t) }",
                  2),
            "Cast Formula<Tanh> Cast Concat");
}

TEST(HalfModels, SubgraphsRunFastAndReadOuterValues) {
  const std::string kernels = check(
      R"(g (float16[2,130] x, bool c, float16[130,130] w) => (y, all, z) <int64 n = {3}> {
           t = Tanh(x)
           y, all = Loop(n, "", t) <body = b (int64 i, bool go, float16[2,130] h) =>
               (bool on, float16[2,130] next, float16[2,130] seen) {
             on = Identity(go) p = MatMul(h, w) next = Add(p, t) seen = Identity(t) }>
           z = If(c) <then_branch = a () => (float16[2,130] r) { r = Mul(t, x) },
                      else_branch = e () => (float16[2,130] s) { s = Identity(t) }> })",
      2);
  EXPECT_THAT(kernels, HasSubstr("Loop{Cast Product<f32,f16>+residual Cast}"));
  EXPECT_THAT(kernels, HasSubstr("{Formula<Mul> Cast}"));
  EXPECT_THAT(kernels, Not(HasSubstr("MatMul")));
}

}  // namespace
}  // namespace onnxkit::test
