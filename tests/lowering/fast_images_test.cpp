// The fused kernels of convolutions and pooling, and the layout between them.
#include <cmath>

#include "support/fast_path.hpp"

namespace onnxkit::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

class FastImages : public AgainstThePlainPath {};
INSTANTIATE_TEST_SUITE_P(Simd, FastImages, simd_levels());

TEST_P(FastImages, TapsThatMeetOnlyPaddingAreDropped) {
  const std::string text =
      "g (float[1,3,5,9] x, float[4,3,3,3] w) => (y) { y = Conv <dilations=[6,6], "
      "pads=[6,6,6,6]> (x, w) }";
  EXPECT_THAT(check(text, 1), HasSubstr("Convolution"));
  EXPECT_EQ(std::ranges::max(profile_of(text, 1), {}, &StepTime::macs).macs, 5 * 9 * 4 * 3 * 3);
}

TEST_P(FastImages, WideDilationsGoTapByTap) {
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

TEST_P(FastImages, ConvolutionsOfEveryKind) {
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

TEST_P(FastImages, BottlenecksAreOneStep) {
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

TEST_P(FastImages, ABottleneckAddsItsResidual) {
  const std::string text =
      "g (float[n,5,h,17] x, float[30,5,1,1] e, float[30,1,3,3] d, float[5,30,1,1] p) => (y) { "
      "t = Conv(x, e) u = Conv <group=30, pads=[1,1,1,1]> (t, d) v = Conv(u, p) y = Add(v, x) }";
  for (const auto& [batch, height] : {std::pair(1, 1), {1, 61}, {3, 40}, {170, 7}})
    EXPECT_EQ(check(text, 1, {{"n", batch}, {"h", height}}),
              "Transpose Bottleneck<direct,f32;depthwise;direct,f32+residual> Transpose");
}

TEST_P(FastImages, ABottleneckTakesInItsSqueezeAndExcitation) {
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

TEST_P(FastImages, WhatOnlyLooksLikeAnExcitationStaysApart) {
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

TEST_P(FastImages, NarrowGroupsKeepAnInfinityToThemselves) {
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

TEST_P(FastImages, GroupNormsKeepTheChannelsLast) {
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

TEST_P(FastImages, WinogradKeepsAnInfinityToItsOwnWindows) {
  const std::string model =
      "g (float[2,17,21,30] x, float[17,17,3,3] w, float[17] b) => (y) { t = Conv <pads=[1,1,1,1]> "
      "(x, w, b) u = Add(t, x) y = Relu(u) }";
  for (const float first : {0.5F, INFINITY, NAN})
    EXPECT_EQ(check(model, 1, {}, first),
              "Transpose Convolution<winograd>+bias+residual+Relu Transpose");
}

TEST_P(FastImages, Pooling) {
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

TEST_P(FastImages, PoolingAcrossPlanesAlone) {
  EXPECT_EQ(check("g (float[2,9,7,4,5] x) => (y) { t = AveragePool <kernel_shape=[5,1,1]> (x) y = "
                  "Neg(t) }",
                  1),
            "Transpose Pool<mean> Formula<Neg> Transpose");
}

TEST_P(FastImages, FewChannelsStayInTheirPlanes) {
  EXPECT_EQ(
      check("g (float[2,3,7,9] x) => (y) { t = MaxPool <kernel_shape=[3,3]> (x) y = Neg(t) }", 1),
      "Pool<planes> Formula<Neg>");
}

TEST_P(FastImages, TokensAndPixelsChangePlacesWithoutACopy) {
  EXPECT_EQ(
      check(
          R"(g (float[b,12,5] x, float[5,5,1,1] w) => (y) <int64[4] image = {0,5,3,4}, int64[3] flat = {0,5,12}> {
        t = Transpose <perm=[0,2,1]> (x) r = Reshape(t, image) c = Conv(r, w) f = Reshape(c, flat)
        y = Transpose <perm=[0,2,1]> (f) })",
          1, {{"b", 2}}),
      "Convolution<direct,f32>");
}

TEST_P(FastImages, ChannelsStayLastBetweenConvolutions) {
  EXPECT_EQ(check(R"(g (float[1,4,6,6] x, float[4,4,1,1] w, float[3,8,3,3] v, float[4,1,1] s) => (y)
      <float[4] scales = {1,1,2,2}, int64[8] pads = {0,0,1,2,0,0,2,1}> {
        a = Conv(x, w) b = PRelu(a, s) c = Concat <axis=1> (a, b) d = Resize <mode="linear"> (c, , scales)
        e = Pad <mode="reflect"> (d, pads) y = Conv(e, v) })",
                  1),
            "Transpose Convolution<direct,f32> Formula<PRelu> Concat Resize Pad "
            "Convolution<direct,f32> Transpose");
}

TEST_P(FastImages, AModelsOwnTransposeEndsTheChannelsLastStretch) {
  EXPECT_EQ(check(R"(g (float[1,4,6] x, float[4,4,1] w, float[6,4] p, float[4,4] v) => (y) {
        a = Conv(x, w) b = Transpose <perm=[0,2,1]> (a) c = Add(b, p) d = MatMul(c, v) y = Add(c, d) })",
                  1),
            "Transpose Convolution<direct,f32> Formula<Add> Product<f32,f32>+residual");
}

TEST_P(FastImages, AMultiplierRepeatsTheChannels) {
  EXPECT_EQ(
      check("g (float[2,5,9,8] x, float[15,1,3,3] w) => (y) { y = Conv <group=5> (x, w) }", 1),
      "Gather Transpose Convolution<depthwise> Transpose");
}

}  // namespace
}  // namespace onnxkit::test
