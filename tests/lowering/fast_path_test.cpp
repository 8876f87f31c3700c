// The fused kernels of products, attention, rows and formulas.
#include <cmath>

#include "support/fast_path.hpp"

namespace onnxkit::test {
namespace {

using testing::HasSubstr;

class FastPath : public AgainstThePlainPath {};
INSTANTIATE_TEST_SUITE_P(Simd, FastPath, simd_levels());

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

TEST_P(FastPath, ASeriesOfRearrangementsIsOneCopy) {
  EXPECT_EQ(check(R"(g (float[n,6,4] x) => (y) <int64[4] parts = {0,0,2,3}, int64 one = {1}> {
        t = Transpose <perm=[2,0,1]> (x) r = Reshape(t, parts) g = Gather <axis=2> (r, one)
        y = Transpose <perm=[2,1,0]> (g) })",
                  1, {{"n", 5}}),
            "StridedCopy");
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

TEST_P(FastPath, RecurrentLayersOfOneRow) {
  for (const auto& [op, gates, name] :
       {std::tuple("LSTM <", 4, "lstm"), {"GRU <linear_before_reset=1,", 3, "gru"}}) {
    for (const int length : {0, 1, 4, 5}) {
      const std::string text =
          str("g (float[5,1,7] x, float[2,1,48] h, float[2,{0},7] w, float[2,{0},48] r, "
              "float[2,{1}] b) => (y, last) <int32[1] lengths = {{{2}}}> {{ y, last = {3} "
              "hidden_size=48, direction=\"bidirectional\"> (x, w, r, b, lengths, h) }}",
              gates * 48, gates * 96, length, op);
      EXPECT_EQ(check(text, 2), str("Recurrence<{}>", name));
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

TEST_P(FastPath, AConstantPowerJoinsAFormula) {
  EXPECT_EQ(check("g (float[3,37] x) => (y) <float p = {2.2}> { a = Abs(x) y = Pow(a, p) }", 1),
            "Formula<Abs,Pow>");
  EXPECT_EQ(check("g (float[3,37] x) => (y) <double p = {5}> { y = Pow(x, p) }", 1), "Pow");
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
