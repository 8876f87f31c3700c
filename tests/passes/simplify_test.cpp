#include "passes/simplify.hpp"
#include "core/text.hpp"
#include "support/models.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {
namespace {

struct Case {
  const char* name;
  std::string model;
  const char* left;
  /// Inputs from this position on become weights.
  size_t weights = 1;
  int opset = 21;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

class Simplify : public testing::TestWithParam<Case> {};

TEST_P(Simplify, LeavesTheseOperatorsAndTheSameResults) {
  Module module = parse(GetParam().model, GetParam().opset);
  give_weights(module, GetParam().weights);
  const Module original = module.clone();
  simplify(module);
  EXPECT_EQ(operators_in(module), GetParam().left);
  const auto inputs = sample_inputs(*original.graph, {}, {{"n", 3}, {"m", 5}});
  const auto expected = run_as_written(original, inputs, {}, {.same_noise = true});
  const auto actual = run_as_written(module, inputs, {}, {.same_noise = true});
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_THAT(actual[i].value, agrees_with(expected[i].value, {1e-4, 1e-5}));
}

constexpr const char* kGelu =
    "g (float[n] x) => (y) <float r = {1.41421356}, float one = {1}, float half = {0.5}> { a = "
    "Div(x, r) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half) }";

std::string softmax_of(const char* max_axis, const char* sum_axis, const char* end) {
  return str(
      "g (float[n,m] x) => (y) <int64[1] a = {{{}}}, int64[1] b = {{{}}}> {{ k = ReduceMax(x, a) "
      "d = Sub(x, k) e = Exp(d) t = ReduceSum(e, b) {} }}",
      max_axis, sum_axis, end);
}

INSTANTIATE_TEST_SUITE_P(
    Rules, Simplify,
    testing::Values(
        Case{"no_ops",
             "g (float[n] x) => (y) <float one = {1}> { a = Identity(x) b = Mul(one, a) c = Cast "
             "<to=1> (b) d = Relu(c) e = Dropout(d) y = Relu(e) }",
             "Relu"},
        Case{"one_that_widens", "g (float[n] x) => (y) <float[1,1] one = {1}> { y = Mul(x, one) }",
             "Mul"},
        Case{"duplicates", "g (float[n] x) => (y) { a = Exp(x) b = Exp(x) y = Add(a, b) }",
             "Exp Add"},
        Case{"random",
             "g (float[2] x) => (y) { a = RandomNormal <shape=[2]> () b = RandomNormalLike(x) c = "
             "RandomNormalLike(x) y = Sum(a, b, c) }",
             "RandomNormal RandomNormalLike RandomNormalLike Sum"},
        Case{"no_growth",
             "g (float x) => (y) <int64[2] s = {100,100}> { a = ConstantOfShape(s) y = Add(x, a) }",
             "ConstantOfShape Add"},
        Case{"small_result_of_large_steps",
             "g (float x) => (y) <int64[2] s = {100,100}> { a = ConstantOfShape(s) b = Exp(a) c = "
             "ReduceSum <keepdims=0> (b) y = Add(x, c) }",
             "Add"},
        Case{"small_mask_beside_large_weights",
             "g (float[8,200] x, float[200,200] w) => (y) <int64[2] s = {8,8}> { a = "
             "ConstantOfShape(s) b = Exp(a) c = MatMul(x, w) y = MatMul(b, c) }",
             "MatMul MatMul"},
        Case{"slices_of_a_shared_slice",
             "g (float[4,4] x) => (y) <int64[1] o = {0}, int64[1] i = {1}, int64[1] t = {2}> { a = "
             "Slice(x, o, t, o) b = Slice(a, o, i, i) c = Slice(a, i, t, i) y = Mul(b, c) }",
             "Slice Slice Mul"},
        Case{"transpose_of_unit_axes",
             "g (float[1,6] x) => (y) <int64[3] s = {2,1,3}, int64[2] t = {3,2}> { a = Reshape(x, "
             "s) b = Transpose <perm=[1,0,2]> (a) y = Reshape(b, t) }",
             "Reshape"},
        Case{"reshapes_around_a_mask",
             "g (float[2,3] x, float[1,2,1] w) => (y) <int64[3] s = {1,2,3}, int64[2] t = {2,3}> { "
             "a = Reshape(x, s) b = Add(a, w) y = Reshape(b, t) }",
             "Add"},
        Case{"reshapes_that_regroup",
             "g (float[2,3] x, float[1,3,1] w) => (y) <int64[3] s = {1,3,2}, int64[2] t = {2,3}> { "
             "a = Reshape(x, s) b = Add(a, w) y = Reshape(b, t) }",
             "Reshape Add Reshape"},
        Case{"quantisation",
             "g (float[2] x) => (y) <int8[2] q = {1,2}, float s = {0.5}> { w = DequantizeLinear(q, "
             "s) y = Mul(x, w) }",
             "DequantizeLinear Mul"},
        Case{"transposes",
             "g (float[n,2,3] x) => (y) { a = Transpose <perm=[1,2,0]> (x) b = Transpose "
             "<perm=[2,0,1]> (a) y = Neg(b) }",
             "Neg"},
        Case{"shape_arithmetic",
             "g (float[n,m,6] x) => (y) <int64[2] i = {0,1}, int64[2] t = {2,3}> { s = Shape(x) a "
             "= Gather(s, i) b = Concat <axis=0> (a, t) y = Reshape(x, b) }",
             "Reshape"},
        Case{"slices",
             "g (float[n,m] x) => (y) <int64[1] o = {1}, int64[1] z = {0}, int64[1] e = {3}> { a = "
             "Slice(x, o, e, z) y = Slice(a, o, e, o) }",
             "Slice"},
        Case{"lossless_cast",
             "g (float[n] x) => (y) { a = Cast <to=11> (x) b = Cast <to=1> (a) y = Neg(b) }",
             "Neg"},
        Case{"lossy_cast", "g (float[n] x) => (y) { a = Cast <to=10> (x) y = Cast <to=1> (a) }",
             "Cast Cast"},
        Case{"branch",
             "g (float[n] x) => (y) <bool c = {1}> { y = If(c) <then_branch = t () => (a) { a = "
             "Exp(x) }, else_branch = e () => (b) { b = Neg(x) }> }",
             "Exp"},
        Case{"batch_norm",
             "g (float[n,2,4,4] x, float[3,2,3,3] w, float[3] s, float[3,1,1] k) => (y) <int64[8] "
             "p = {0,0,1,1,0,0,1,1}, float[3] v = {1,2,3}> { a = Pad(x, p) b = Conv(a, w) c = "
             "BatchNormalization(b, s, s, s, v) y = Mul(c, k) }",
             "Conv"},
        Case{"gemm",
             "g (float[n,4] x, float[4,3] w, float[3] b) => (y) { a = MatMul(x, w) y = Add(b, a) }",
             "Gemm"},
        Case{"zero_state",
             "g (float[n,1,2] x, float[1,9,2] w, float[1,9,3] r) => (y) <int64[3] s = {1,1,3}> { z "
             "= ConstantOfShape(s) y = GRU <hidden_size=3> (x, w, r, , , z) }",
             "GRU"},
        Case{"gelu", kGelu, "Gelu"},
        Case{"gelu_before_its_opset", kGelu, "Div Erf Add Mul Mul", 1, 17},
        Case{"softmax", softmax_of("1", "-1", "y = Div(e, t)"), "Softmax"},
        Case{"log_softmax", softmax_of("0", "0", "l = Log(t) y = Sub(d, l)"), "LogSoftmax"},
        Case{"softmax_of_two_axes", softmax_of("0", "1", "y = Div(e, t)"),
             "ReduceMax Sub Exp ReduceSum Div"},
        Case{"inner_value_is_an_output",
             "g (float[n] x) => (y, a) { a = Softplus(x) b = Tanh(a) y = Mul(x, b) }",
             "Softplus Tanh Mul"},
        Case{
            "layer_norm",
            R"(g (float[n,4] x, float[4] s, float[4] b) => (y) <float two = {2}, float e = {1e-5}> {
         m = ReduceMean <axes=[-1]> (x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean <axes=[-1]> (p) w = Add(v, e) r = Sqrt(w) q = Div(d, r) t = Mul(q, s) y = Add(t, b) })",
            "LayerNormalization", 1, 17}),
    [](const auto& info) { return info.param.name; });

TEST(SimplifyAround, UnknownOperatorsAndDefaults) {
  Module module = parse(
      "g (float[2] x, float[2] k = {1,1}) => (y) { a = Identity(x) b = my.Thing(a) c = Exp(k) y = "
      "Mul(b, c) }");
  simplify(module);
  EXPECT_EQ(operators_in(module), "my::Thing Exp Mul");
}

TEST(Inference, GivesExpressionsInTheInputSizes) {
  EXPECT_EQ(inferred("g (float[n,3,h,w] x, float[8,3,3,3] k) => (y) { y = Conv <strides=[2,2], "
                     "pads=[1,1,1,1]> (x, k) }"),
            "float32[n,8,(h + 1) // 2,(w + 1) // 2]");
  EXPECT_EQ(
      inferred("g (float[n,m] x) => (y) { a = Concat <axis=1> (x, x) y = Flatten <axis=0> (a) }"),
      "float32[1,2 * m * n]");
  EXPECT_EQ(inferred("g (float[n] x) => (y) { y = NonZero(x) }"), "int64[1,?]");
  EXPECT_EQ(inferred("g (float[n,2] x, int64 k) => (y) { y = Loop(k, , x) <body = b (i, c, v) => "
                     "(c, u) { u = Concat <axis=0> (v, v) }> }"),
            "float32[?,2]");
  EXPECT_THAT([] { inferred("g (float[2] a, float[3] b) => (y) { y = Add(a, b) }"); },
              is_refused("the shapes [2] and [3] do not broadcast"));
}

}  // namespace

}  // namespace onnxkit::test
