// Each fused kernel against the plain interpreter, for each instruction set.
#include <cmath>
#include <random>

#include "core/text.hpp"
#include "ops/interpreter.hpp"
#include "support/models.hpp"
#include "support/running.hpp"
#include "support/simd.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

class FastPath : public EachSimd {
 protected:
  /// The inputs from `weights` on become weights. Returns the kernels that ran.
  [[nodiscard]] static std::string check(const std::string& text, size_t weights,
                                         const Sizes& sizes = {},
                                         std::optional<float> first_element = {}) {
    SCOPED_TRACE(text);
    Module module = parse(text);
    give_weights(module, weights);
    std::vector<NamedValue> inputs = sample_inputs(*module.graph, {}, sizes);
    if (first_element) std::get<Tensor>(inputs[0].value).as<float>()[0] = *first_element;
    std::vector<Value> values;
    for (const NamedValue& input : inputs) values.push_back(input.value);
    const std::vector<Value> expected = interpret(*module.graph, values);
    Executor executor(std::move(module), {.threads = 2, .lowering = {.repeated = true}});
    std::vector<NamedValue> outputs = executor.run(inputs);
    executor.run(inputs, outputs);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_THAT(outputs[i].value, agrees_with(expected[i], {1e-4, 1e-4}));
    return kernels_in(executor.usual_program().plan());
  }

  static Profile profile_of(const std::string& text, size_t weights, const Sizes& sizes = {}) {
    Module module = parse(text);
    give_weights(module, weights);
    const std::vector<NamedValue> inputs = sample_inputs(*module.graph, {}, sizes);
    Profile profile;
    std::vector<NamedValue> outputs;
    Executor(std::move(module), {}).run(inputs, outputs, &profile);
    return profile;
  }

  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  std::string list(int count, int low, int high) {
    Strings numbers;
    while (std::ssize(numbers) < count) numbers.push_back(std::to_string(pick(low, high)));
    return join(numbers, ",");
  }

 private:
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): tests repeat.
};
INSTANTIATE_TEST_SUITE_P(Simd, FastPath, simd_levels());

TEST_P(FastPath, TapsThatMeetOnlyPaddingAreDropped) {
  const std::string text =
      "g (float[1,3,5,9] x, float[4,3,3,3] w) => (y) { y = Conv <dilations=[6,6], "
      "pads=[6,6,6,6]> (x, w) }";
  EXPECT_THAT(check(text, 1), HasSubstr("Convolution"));
  EXPECT_EQ(std::ranges::max(profile_of(text, 1), {}, &StepTime::macs).macs, 5 * 9 * 4 * 3 * 3);
}

TEST_P(FastPath, WideDilationsGoTapByTap) {
  for (const char* image : {"2,33,17,14", "b,33,h,w"}) {
    for (const char* strides : {"1,1", "2,3"}) {
      const std::string text = str(
          "g (float[{}] x, float[33,33,3,2] f, float[33] c) => (y) {{ r = Conv <dilations=[12,9], "
          "pads=[12,4,12,5], strides=[{}]> (x, f, c) s = Conv <dilations=[12,12], "
          "pads=[12,6,12,6]> "
          "(r, f) t = Add(s, r) y = Tanh(t) }}",
          image, strides);
      EXPECT_THAT(check(text, 1, {{"b", 2}, {"h", 17}, {"w", 14}}), HasSubstr("by taps"));
    }
  }
}

TEST_P(FastPath, OnlyThePickedTokenGoesThroughTheLastLayers) {
  const auto model = [](std::string_view tokens, int index, std::string_view last) {
    return str(
        "g (float[2,{0},6] x, float[1,{0},6] r, float[6,6] w, float[6] s) => (y) <int64 i = "
        "{{{1}}}> "
        "{{ a = MatMul(x, w) b = Add(a, r) c = LayerNormalization(b, s) d = MatMul(c, w) e = "
        "Tanh(d) f = Add(e, b) {2} }}",
        tokens, index, last);
  };
  const auto rows_multiplied = [](const std::string& text) {
    EXPECT_THAT(check(text, 2, {{"n", 5}}), HasSubstr("Product"));
    return std::ranges::max(profile_of(text, 2, {{"n", 5}}), {}, &StepTime::macs).macs /
           (int64_t{6} * 6);
  };
  for (const char* tokens : {"5", "n"}) {
    for (const int index : {0, 3, -1})
      EXPECT_EQ(rows_multiplied(model(tokens, index, "y = Gather <axis=-2> (f, i)")), 2);
    // Each of these needs all tokens.
    for (const char* last :
         {"y = Gather <axis=2> (f, i)", "t = Softmax <axis=1> (f) y = Gather <axis=1> (t, i)",
          "t = LayerNormalization <axis=1> (f, s) y = Gather <axis=1> (t, i)",
          "t = Gather <axis=1> (f, i) m = ReduceMax <keepdims=0> (b) y = Add(t, m)"})
      EXPECT_EQ(rows_multiplied(model(tokens, 1, last)), 2 * 5);
  }
  EXPECT_THROW(profile_of(model("n", 5, "y = Gather <axis=1> (f, i)"), 2, {{"n", 5}}), Error);
}

TEST_P(FastPath, AGruMayResetFirst) {
  EXPECT_EQ(check("g (float[7,3,5] x, float[2,63,5] w, float[2,63,21] r, float[2,126] b) => (y, h) "
                  "{ y, h = GRU <hidden_size=21, direction=\"bidirectional\"> (x, w, r, b) }",
                  1),
            "Recurrence<gru>");
}

TEST_P(FastPath, FunctionsOfDoublesAndBareIntegerSums) {
  EXPECT_EQ(
      check("g (double[99] x) => (y) { a = Exp(x) b = Log(a) c = Tanh(b) y = Sigmoid(c) }", 1),
      "Function<f64> Function<f64> Function<f64> Function<f64>");
  EXPECT_EQ(check("g (uint8[2,5,3] x) => (y) <uint8[3,2] w = {0,255,7,128,200,1}, uint8 a = {9}, "
                  "uint8[2] b = {3,250}> { y = MatMulInteger(x, w, a, b) }",
                  1),
            "Product<u8,s8>+sums");
  EXPECT_EQ(
      check("g (uint8[2,2,5,6] x) => (y) <uint8[2,1,2,1] w = {0,255,7,128}, uint8 a = {9}, "
            "uint8[2] b = {3,250}> { y = ConvInteger <group=2, pads=[1,0,2,1]> (x, w, a, b) }",
            1),
      "Convolution<u8,s8>+sums");
}

TEST_P(FastPath, ConvolutionsOfEveryKind) {
  for (int i = 0; i < 120; ++i) {
    const int rank = i % 7 == 0 ? 3 : pick(1, 2);
    const bool depthwise = i % 3 == 0;
    const bool transposed = i % 5 == 1;
    const int groups = depthwise ? pick(1, 70) : pick(1, 2);
    const int inputs = depthwise ? 1 : pick(1, 19);
    const int filters = depthwise ? 1 : pick(1, 35);
    const std::string kernels = check(
        str("g (float[2,{},{}] x, float[{},{},{}] w, float[{}] b) => (y) {{ t = {} <group={}, "
            "strides=[{}], dilations=[{}], pads=[{}]> (x, w, b) y = {}(t) }}",
            groups * inputs, list(rank, 9, rank == 3 ? 9 : 19),
            groups * (transposed ? inputs : filters), transposed ? filters : inputs,
            list(rank, 1, rank == 3 ? 2 : 5), groups * filters,
            transposed ? "ConvTranspose" : "Conv", groups, list(rank, 1, 2), list(rank, 1, 2),
            list(2 * rank, 0, 3), i % 2 == 0 ? "Relu" : "Tanh"),
        1);
    if (transposed && groups > 1) {
      EXPECT_THAT(kernels, MatchesRegex("ConvTranspose Formula<(Relu|Tanh)>"));
      continue;
    }
    std::string method = groups > 1 ? "grouped" : "direct,f32";
    if (transposed) method = "transposed";
    // Other groups may happen to be narrow, or to suit Winograd.
    if (!transposed) method = depthwise && groups > 1 ? "depthwise" : "[a-z0-9,]+";
    EXPECT_THAT(
        kernels,
        MatchesRegex(str("(Transpose )?Convolution<{}>.bias.(Relu|Tanh)( Transpose)?", method)));
  }
}

TEST_P(FastPath, BottlenecksAreOneStep) {
  for (int i = 0; i < 48; ++i) {
    const bool expands = i % 4 != 1;
    const bool projects = i % 4 != 2;
    const int wide = pick(2, 43) + i % 2 * 64;
    const int narrow = expands ? pick(1, 9) : wide;
    const int stride = 1 + i % 3 / 2;
    const std::string text = str(
        "g (float[{0},{1},{2},{3}] x, float[{4},{1},1,1] e, float[{4},1,{5},{6}] d, float[{4}] b, "
        "float[5,{4},1,1] p, float[5] c) => (y) {{ t = {7} u = Relu(t) v = Conv <group={4}, "
        "strides=[{8},{9}], dilations=[{10},{11}], pads=[{12}]> (u, d, b) w = HardSwish(v) y = "
        "{13} }}",
        pick(1, 3), narrow, pick(13, 90), pick(13, 33), wide, pick(1, 7), 1 + 2 * pick(1, 3),
        expands ? "Conv(x, e, b)" : "Abs(x)", pick(1, 3), stride, pick(1, 2),
        stride == 1 ? pick(1, 2) : 1, list(4, 0, 4), projects ? "Conv(w, p, c)" : "Abs(w)");
    EXPECT_THAT(
        check(text, 1, {}, i % 5 == 0 ? INFINITY : 0),
        HasSubstr(str("Bottleneck<{}depthwise+bias+HardSwish{}>",
                      expands ? "direct,f32+bias+Relu;" : "", projects ? ";direct,f32+bias" : "")));
  }
}

TEST_P(FastPath, ABottleneckAddsItsResidual) {
  const std::string text =
      "g (float[n,5,h,17] x, float[30,5,1,1] e, float[30,1,3,3] d, float[5,30,1,1] p) => (y) { "
      "t = Conv(x, e) u = Conv <group=30, pads=[1,1,1,1]> (t, d) v = Conv(u, p) y = Add(v, x) }";
  for (const auto& [batch, height] : {std::pair(1, 1), {1, 61}, {3, 40}, {170, 7}})
    EXPECT_EQ(check(text, 1, {{"n", batch}, {"h", height}}),
              "Transpose Bottleneck<direct,f32;depthwise;direct,f32+residual> Transpose");
}

TEST_P(FastPath, ABottleneckTakesInItsSqueezeAndExcitation) {
  // Two threads share 70 channels between them, and 40 layer by layer.
  for (const auto& [narrow, wide] : {std::pair(6, 70), {70, 70}, {6, 40}, {40, 40}}) {
    const bool expands = narrow < wide;
    const std::string text = str(
        "g (float[n,{0},h,w] x, float[{1},{0},1,1] e, float[{1},1,3,5] d, float[{1}] b, "
        "float[3,{1},1,1] s, float[3] sb, float[{1},3,1,1] q, float[{0},{1},1,1] p) => (y) {{ "
        "t = {2} u = Conv <group={1}, pads=[1,2,1,2]> (t, d, b) v = Tanh(u) "
        "m = GlobalAveragePool(v) f = Conv(m, s, sb) r = Elu(f) o = Conv(r, q, b) z = Sigmoid(o) "
        "k = {3} c = Conv(k, p) y = Add(c, x) }}",
        narrow, wide, expands ? "Conv(x, e)" : "Abs(x)", expands ? "Mul(z, v)" : "Mul(v, z)");
    for (const auto& [n, h, w] :
         {std::tuple(1, 1, 1), {3, 4, 7}, {1, 61, 19}, {3, 40, 17}, {140, 7, 7}}) {
      EXPECT_THAT(check(text, 1, {{"n", n}, {"h", h}, {"w", w}}),
                  HasSubstr("depthwise+bias+Tanh;direct,f32+bias+Elu;direct,f32+bias+Sigmoid;"
                            "direct,f32+residual>"));
    }
  }
}

TEST_P(FastPath, WhatOnlyLooksLikeAnExcitationStaysApart) {
  struct Case {
    int gates;
    const char* outputs;
    const char* join;
  };
  for (const Case c : {Case{1, "y", "Mul(u, z)"},
                       {8, "y", "Add(u, z)"},
                       {8, "y", "Mul(x, z)"},
                       {8, "y, z", "Mul(u, z)"},
                       {8, "y, m", "Mul(u, z)"},
                       {8, "y, k", "Mul(u, z)"},
                       {8, "y, u", "Mul(u, z)"}}) {
    const std::string text =
        str("g (float[2,8,9,9] x, float[8,1,3,3] d, float[3,8,1,1] s, float[{},3,1,1] q, "
            "float[5,8,1,1] p) => ({}) {{ u = Conv <group=8, pads=[1,1,1,1]> (x, d) "
            "m = GlobalAveragePool(u) f = Conv(m, s) o = Conv(f, q) z = Sigmoid(o) k = {} "
            "y = Conv(k, p) }}",
            c.gates, c.outputs, c.join);
    EXPECT_THAT(check(text, 1), HasSubstr("Pool<global mean>"));
  }
}

TEST_P(FastPath, NarrowGroupsKeepAnInfinityToThemselves) {
  for (int i = 0; i < 24; ++i) {
    const int rank = pick(1, 2);
    const int size = 4 << i % 3;
    const int groups = pick(2, 7);
    const std::string kernels =
        check(str("g (float[2,{0},{1}] x, float[{0},{2},{3}] w, float[{0}] b) => (y) {{ t = Conv "
                  "<group={4}, strides=[{5}], pads=[{6}]> (x, w, b) y = {7}(t) }}",
                  groups * size, list(rank, 9, 19), size, list(rank, 1, 3), groups,
                  list(rank, 1, 2), list(2 * rank, 0, 3), i % 2 == 0 ? "Relu" : "Elu"),
              1, {}, i % 4 == 0 ? INFINITY : 0);
    EXPECT_THAT(
        kernels,
        MatchesRegex("Transpose Convolution<(depthwise|grouped)>.bias.(Relu|Elu) Transpose"));
  }
}

TEST_P(FastPath, GroupNormsKeepTheChannelsLast) {
  const std::string model =
      R"(g (float[2,3,n,5] x, float[21,3,1,1] w, float[21] far, float[21,1,1] s,
                                  float[21,1,1] b, float[21] c) => (y)
      <int64[3] groups = {0,3,-1}, float[3] ones = {1,1,1}, float[3] zeros = {0,0,0}> {
        a = Conv(x, w, far) r = Reshape(a, groups) i = InstanceNormalization(r, ones, zeros)
        shape = Shape(a) u = Reshape(i, shape) m = Mul(u, s) d = Add(m, b) e = Mish(d)
        y = InstanceNormalization <epsilon=0.5> (e, c, far) })";
  const std::string kernels =
      "Transpose Convolution<direct,f32>+bias GroupNorm+bias+Mish GroupNorm+bias Transpose";
  for (const int64_t height : {1, 13, 700}) EXPECT_EQ(check(model, 1, {{"n", height}}), kernels);
  EXPECT_EQ(check(model, 1, {{"n", 13}}, NAN), kernels);
}

TEST_P(FastPath, WinogradKeepsAnInfinityToItsOwnWindows) {
  const std::string model =
      "g (float[2,17,21,30] x, float[17,17,3,3] w, float[17] b) => (y) { t = Conv <pads=[1,1,1,1]> "
      "(x, w, b) u = Add(t, x) y = Relu(u) }";
  for (const float first : {0.5F, INFINITY, NAN})
    EXPECT_EQ(check(model, 1, {}, first),
              "Transpose Convolution<winograd>+bias+residual+Relu Transpose");
}

TEST_P(FastPath, Pooling) {
  for (int i = 0; i < 40; ++i) {
    const int rank = pick(1, 3);
    const std::string kernels = check(
        str("g (float[2,{},{}] x) => (y) {{ t = {} <kernel_shape=[{}], strides=[{}], pads=[{}], "
            "ceil_mode={}> (x) u = GlobalAveragePool(t) y = Mul(t, u) }}",
            pick(8, 40), list(rank, 5, rank == 3 ? 8 : 20), i % 2 == 0 ? "MaxPool" : "AveragePool",
            list(rank, 2, 4), list(rank, 1, 3), list(2 * rank, 0, 1), pick(0, 1)),
        1, {}, i % 8 == 0 ? NAN : 0);
    EXPECT_THAT(kernels, HasSubstr(str("Pool<{}> Pool<global mean> Formula<Mul>",
                                       i % 2 == 0 ? "max" : "mean")));
  }
}

TEST_P(FastPath, PoolingAcrossPlanesAlone) {
  EXPECT_EQ(check("g (float[2,9,7,4,5] x) => (y) { t = AveragePool <kernel_shape=[5,1,1]> (x) y = "
                  "Neg(t) }",
                  1),
            "Transpose Pool<mean> Formula<Neg> Transpose");
}

TEST_P(FastPath, FewChannelsStayInTheirPlanes) {
  EXPECT_EQ(
      check("g (float[2,3,7,9] x) => (y) { t = MaxPool <kernel_shape=[3,3]> (x) y = Neg(t) }", 1),
      "Pool<planes> Formula<Neg>");
}

TEST_P(FastPath, TokensAndPixelsChangePlacesWithoutACopy) {
  EXPECT_EQ(
      check(
          R"(g (float[b,12,5] x, float[5,5,1,1] w) => (y) <int64[4] image = {0,5,3,4}, int64[3] flat = {0,5,12}> {
        t = Transpose <perm=[0,2,1]> (x) r = Reshape(t, image) c = Conv(r, w) f = Reshape(c, flat)
        y = Transpose <perm=[0,2,1]> (f) })",
          1, {{"b", 2}}),
      "Convolution<direct,f32>");
}

TEST_P(FastPath, ASeriesOfRearrangementsIsOneCopy) {
  EXPECT_EQ(check(R"(g (float[n,6,4] x) => (y) <int64[4] parts = {0,0,2,3}, int64 one = {1}> {
        t = Transpose <perm=[2,0,1]> (x) r = Reshape(t, parts) g = Gather <axis=2> (r, one)
        y = Transpose <perm=[2,1,0]> (g) })",
                  1, {{"n", 5}}),
            "StridedCopy");
}

TEST_P(FastPath, ChannelsStayLastBetweenConvolutions) {
  EXPECT_EQ(check(R"(g (float[1,4,6,6] x, float[4,4,1,1] w, float[3,8,3,3] v, float[4,1,1] s) => (y)
      <float[4] scales = {1,1,2,2}, int64[8] pads = {0,0,1,2,0,0,2,1}> {
        a = Conv(x, w) b = PRelu(a, s) c = Concat <axis=1> (a, b) d = Resize <mode="linear"> (c, , scales)
        e = Pad <mode="reflect"> (d, pads) y = Conv(e, v) })",
                  1),
            "Transpose Convolution<direct,f32> Formula<PRelu> Concat Resize Pad "
            "Convolution<direct,f32> Transpose");
}

TEST_P(FastPath, AModelsOwnTransposeEndsTheChannelsLastStretch) {
  EXPECT_EQ(check(R"(g (float[1,4,6] x, float[4,4,1] w, float[6,4] p, float[4,4] v) => (y) {
        a = Conv(x, w) b = Transpose <perm=[0,2,1]> (a) c = Add(b, p) d = MatMul(c, v) y = Add(c, d) })",
                  1),
            "Transpose Convolution<direct,f32> Formula<Add> Product<f32,f32>+residual");
}

TEST_P(FastPath, AttentionReadsHeadsInPlace) {
  const std::string model = R"(g (float[b,n,72] x, bool[n,n] keep, float[b,1,1,n] bias) => (y)
      <int64[5] heads = {0,0,3,2,12}, int64[3] flat = {0,0,24}, int64 i0 = {0}, int64 i1 = {1}, int64 i2 = {2}, float scale = {3}, float low = {-1e9}> {
        r = Reshape(x, heads) t = Transpose <perm=[2,0,3,1,4]> (r) q = Gather(t, i0) k = Gather(t, i1) v = Gather(t, i2)
        kt = Transpose <perm=[0,1,3,2]> (k) s = MatMul(q, kt) s2 = Div(s, scale) s3 = Where(keep, s2, low) s4 = Add(s3, bias)
        p = Softmax(s4) o = MatMul(p, v) ot = Transpose <perm=[0,2,1,3]> (o) y = Reshape(ot, flat) })";
  for (const int64_t length : {1, 7, 53})
    EXPECT_EQ(check(model, 3, {{"b", 2}, {"n", length}}), "Attention");
}

TEST_P(FastPath, AttentionWhoseMaskHasSizesOfItsOwn) {
  EXPECT_EQ(check(R"(g (float[b,2,n,4] q, float[c,1,1,m] mask) => (y) {
        k = Transpose <perm=[0,1,3,2]> (q) s = MatMul(q, k) t = Add(s, mask) p = Softmax(t) y = MatMul(p, q) })",
                  2, {{"b", 3}, {"c", 1}, {"n", 5}, {"m", 5}}),
            "Attention");
}

TEST_P(FastPath, AMaskOfDistancesIsOneLine) {
  const auto kernels = [](const char* mask, int64_t queries, int64_t keys) {
    return check(str(R"(g (float[2,n,8] q, float[2,8,m] k, float[2,m,8] v) => (y)
        <int64 i0 = {{0}}, int64 i1 = {{1}}, int64 i2 = {{2}}, int64 least = {{-9223372036854775808}},
         int64[1] axis = {{1}}, float low = {{-1e4}}> {{
        qs = Shape(q) vs = Shape(v) n = Gather(qs, i1) m = Gather(vs, i1)
        keys = Range(i0, m, i1) count = Range(i0, n, i1) own = Unsqueeze(count, axis) {}
        s = MatMul(q, k) kept = Where(keep, s, low) p = Softmax(kept) y = MatMul(p, v) }})",
                     mask),
                 3, {{"n", queries}, {"m", keys}});
  };
  for (const auto& [queries, keys] : {std::pair(1, 9), {7, 3}, {40, 53}, {64, 64}}) {
    for (const char* mask :
         {"keep = LessOrEqual(keys, own)", "e = Add(own, i2) keep = Greater(e, keys)",
          "e = Add(keys, least) keep = GreaterOrEqual(e, own)",
          "b = Sub(own, i2) l = Less(b, keys) r = Less(own, keys) o = Not(r) keep = And(l, o)"})
      EXPECT_EQ(kernels(mask, queries, keys), "Attention+diagonals");
    for (const char* mask :
         {"e = Mul(own, i2) keep = Less(keys, e)", "e = Sub(i2, own) keep = Less(keys, e)",
          "l = Less(keys, i2) r = Less(keys, own) keep = Or(l, r)"})
      EXPECT_EQ(kernels(mask, queries, keys), "Attention");
  }
}

TEST_P(FastPath, AttentionAfterASizeThatDependsOnData) {
  EXPECT_EQ(check(R"(g (float[2,n,8] x, float[n] choice) => (y)
      <int64[4] heads = {0,0,2,4}, float zero = {0}> {
        keep = Greater(choice, zero) some = Compress <axis=1> (x, keep) r = Reshape(some, heads)
        q = Transpose <perm=[0,2,1,3]> (r) k = Transpose <perm=[0,2,3,1]> (r)
        s = MatMul(q, k) p = Softmax(s) y = MatMul(p, q) })",
                  2, {{"n", 20}}),
            "Greater Compress Sizes Attention");
}

TEST_P(FastPath, GroupedQueryAttention) {
  EXPECT_EQ(
      check(
          R"(g (float[1,6,5,8] q, float[1,2,1,9,8] k, float[1,2,1,9,8] v) => (y) <int64[5] wide = {1,2,3,9,8}, int64[4] flat = {1,6,9,8}> {
        k2 = Expand(k, wide) k3 = Reshape(k2, flat) kt = Transpose <perm=[0,1,3,2]> (k3) v2 = Expand(v, wide) v3 = Reshape(v2, flat)
        s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, v3) })",
          3),
      "Attention");
}

TEST_P(FastPath, AttentionWithASoftCap) {
  for (const int64_t length : {3, 40}) {
    EXPECT_EQ(
        check(R"(g (float[2,n,8] q, float[2,8,n] k, float[n,n] bias) => (y) <float cap = {2}> {
        s = MatMul(q, k) d = Div(s, cap) t = Tanh(d) c = Mul(t, cap) m = Add(c, bias) p = Softmax(m) y = MatMul(p, q) })",
              3, {{"n", length}}),
        "Attention<in place>");
  }
}

TEST_P(FastPath, AttentionWhoseBiasIsTheLastRowsOfATable) {
  EXPECT_EQ(check(R"(g (float[2,n,8] q, float[2,8,5] k, float[2,5,8] v, float[9,5] table) => (y)
      <int64[1] end = {99}> {
        n = Shape <start=1, end=2> (q) from = Neg(n) bias = Slice(table, from, end)
        s = MatMul(q, k) m = Add(s, bias) p = Softmax(m) y = MatMul(p, v) })",
                  3, {{"n", 4}}),
            "Attention");
}

TEST_P(FastPath, AColumnTimesARowAndANormWithoutAScale) {
  EXPECT_EQ(
      check(
          R"(g (float[2,1,21] row, float[n,1] column) => (y) <int64[1] last = {-1}, float tiny = {0.1}> {
        x = MatMul(column, row) s = Mul(x, x) m = ReduceMean(s, last) e = Add(m, tiny) r = Sqrt(e) y = Div(x, r) })",
          2, {{"n", 3}}),
      "Formula<Mul> Rows<rms norm>");
}

TEST_P(FastPath, PartnersThatAreNotThoseOfARotaryEmbedding) {
  const auto kernels = [](const char* first, const char* second) {
    return check(str(R"(g (float[2,3,4,8] x, float[4,8] c, float[4,8] s) => (y) {{
        a, b = Split <axis=3, num_outputs=2> (x) n = Neg({}) h = Concat <axis=3> (n, {})
        u = Mul(x, c) v = Mul(h, s) y = Add(u, v) }})",
                     first, second),
                 3);
  };
  EXPECT_EQ(kernels("b", "a"), "Rotary<halves>");
  EXPECT_THAT(kernels("a", "b"), testing::Not(HasSubstr("Rotary")));
  EXPECT_THAT(kernels("a", "a"), testing::Not(HasSubstr("Rotary")));
}

TEST_P(FastPath, TiedEmbeddingsAreLookedUpInTheProductsPanels) {
  EXPECT_EQ(check(R"(g (int64[n] ids, float[8,37] w) => (y) {
        table = Transpose(w) x = Gather(table, ids) y = MatMul(x, w) })",
                  1, {{"n", 9}}),
            "Lookup<f32> Product<f32,f32>");
}

TEST_P(FastPath, RecurrentLayers) {
  for (const int size : {5, 48}) {
    for (const auto& [op, gates] :
         {std::pair("LSTM <", 4), std::pair("GRU <linear_before_reset=1,", 3),
          std::pair(R"(RNN <activations=["Tanh","Tanh"],)", 1)}) {
      const std::string kernels = check(
          str(R"(g (float[4,3,7] x, float[2,3,{0}] h, float[2,{1},7] w, float[2,{1},{0}] r, float[2,{2}] b) => (y, last) <int32[3] lengths = {{2,0,4}}> {{
          y, last = {3} hidden_size={0}, direction="bidirectional"> (x, w, r, b, {4}, h) }})",
              size, gates * size, 2 * gates * size, op, size == 5 ? "lengths" : ""),
          2);
      EXPECT_EQ(kernels, str("Recurrence<{}>", std::map<int, std::string>{
                                                   {4, "lstm"}, {3, "gru"}, {1, "simple"}}[gates]));
    }
  }
}

TEST_P(FastPath, ThreadsShareABatchOfProducts) {
  EXPECT_EQ(check("g (float[5,1,70,90] a, float[3,90,50] b) => (y) { y = MatMul(a, b) }", 2),
            "MatMul");
}

TEST_P(FastPath, LengthsOfRows) {
  EXPECT_EQ(check("g (float[3,5,37] x) => (y) <int64[1] axis = {1}> { y = ReduceL2(x, axis) }", 1),
            "Formula<Mul> Rows<sum> Formula<Sqrt>");
}

TEST_P(FastPath, ReductionsTakeTheLastAxisFirst) {
  for (const auto& [op, kernels] : {std::pair("Max", "Rows<max> ReduceMax"),
                                    {"Min", "Rows<min> ReduceMin"},
                                    {"Mean", "Rows<mean> ReduceMean"}}) {
    for (const float first : {9.0F, -9.0F, NAN}) {
      EXPECT_EQ(check(str("g (float[3,5,{}] x) => (y) <int64[2] axes = {{0,2}}> {{ y = Reduce{} "
                          "<keepdims=0> (x, axes) }}",
                          pick(2, 70), op),
                      1, {}, first),
                kernels);
    }
  }
}

TEST_P(FastPath, ShortRowsAreBroadcast) {
  EXPECT_EQ(check("g (float[2,900,3] x, float[3] a, float[900,1] b) => (y) { s = Sub(x, a) "
                  "y = Mul(b, s) }",
                  3),
            "Formula<Sub,Mul>");
}

TEST_P(FastPath, AMultiplierRepeatsTheChannels) {
  EXPECT_EQ(
      check("g (float[2,5,9,8] x, float[15,1,3,3] w) => (y) { y = Conv <group=5> (x, w) }", 1),
      "Gather Transpose Convolution<depthwise> Transpose");
}

TEST_P(FastPath, RowsAndFormulas) {
  for (const int64_t length : {1, 15, 33, 1500}) {
    const char* reduction = length == 33 ? "ReduceSum" : "ReduceMean";
    EXPECT_EQ(
        check(
            str(R"(g (float[2,3,{0}] x, float[3,1] z, float[{0}] s, float[3] c) => (y) <float two = {{2}}, int64[1] axis = {{1}}> {{
        a = Mul(x, z) b = Sigmoid(a) d = Sub(two, b) e = Max(d, x) f = LayerNormalization(e, s, s) h = InstanceNormalization(f, c, c)
        m = Softmax(h) l = LogSoftmax(f) p = Add(m, l) y = {1}(p, axis) }})",
                length, reduction),
            2),
        str("Formula<Mul,Sigmoid,Sub,Max> Rows<layer norm> Rows<instance norm> Rows<softmax> "
            "Rows<log softmax> Formula<Add> Rows<{}>",
            length == 33 ? "sum" : "mean"));
  }
}

}  // namespace

}  // namespace onnxkit::test
