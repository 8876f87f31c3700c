// Attention in place and rotary embedding against plain loops, for each instruction set.
#include "kernels/cached_attention.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "kernels/rotary.hpp"
#include "support/simd.hpp"
#include "support/tensors.hpp"

namespace onnxkit::test {
namespace {

class CachedAttention : public EachSimd {};
INSTANTIATE_TEST_SUITE_P(Simd, CachedAttention, simd_levels());

/// Two sequences, whose cache has two heads and three spare rows in each.
struct Operands {
  int64_t queries, keys, group = 1, depth = 16, value_depth = depth;

  Tensor q = random_floats({2, 2 * group, queries, depth}, 1);
  Tensor k = random_floats({2, 2, keys + 3, depth}, 2);
  Tensor v = random_floats({2, 2, keys + 3, value_depth}, 3);
  Tensor keep{DType::Bool, {2, 1, queries, keys}};
  Tensor bias = random_floats({1, 2 * group, queries, keys}, 4);

  template <class T>
  static HeadView<T> view_of(Tensor& tensor) {
    HeadView<T> view{static_cast<T*>(tensor.data())};
    for (int64_t axis = 3, step = 1; axis >= 0; step *= tensor.shape()[axis--])
      view.steps[axis] = tensor.shape()[axis] == 1 && axis < 3 ? 0 : step;
    return view;
  }

  Attention unmasked() {
    return {.batch = 2,
            .heads = 2 * group,
            .queries = queries,
            .keys = keys,
            .depth = depth,
            .value_depth = value_depth,
            .group = group,
            .q = view_of<const float>(q),
            .k = view_of<const float>(k),
            .v = view_of<const float>(v),
            .scale = 0.9F};
  }

  /// Each query sees the `window` keys that end at its own, as far as there are any.
  Attention causal(int64_t window, float masked) {
    for (int64_t i = 0; i < keep.size(); ++i) {
      const int64_t age = i / keys % queries + keys - queries - i % keys;
      keep.as<bool>()[i] = age >= 0 && age < window;
    }
    Attention a = unmasked();
    a.keep = view_of<const bool>(keep);
    a.masked = masked;
    return a;
  }
};

void attend_plainly(const Attention& a, int64_t batch, int64_t head, int64_t query, float* y) {
  std::vector<double> weights;
  for (int64_t key = 0; key < a.keys; ++key) {
    double score = 0;
    for (int64_t i = 0; i < a.depth; ++i)
      score += a.scale * a.q.at(batch, head, query)[i] * a.k.at(batch, head / a.group, key)[i];
    if (a.cap != 0) score = a.cap * std::tanh(score);
    if (a.keep.data != nullptr && !a.keep.at(batch, head, query)[key]) score = a.masked;
    if (a.bias.data != nullptr) score += a.bias.at(batch, head, query)[key];
    weights.push_back(score);
  }
  const double largest = weights.empty() ? 0 : std::ranges::max(weights);
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - largest);
  for (int64_t i = 0; i < a.value_depth; ++i) {
    double sum = 0;
    for (int64_t key = 0; key < a.keys; ++key)
      sum += weights[key] / total * a.v.at(batch, head / a.group, key)[i];
    y[i] = a.zeroes_nan && std::isnan(total) ? 0 : static_cast<float>(sum);
  }
}

Tensor plain_result(const Attention& a) {
  Tensor y(DType::Float32, {a.batch, a.heads, a.queries, a.value_depth});
  for (int64_t row = 0; row < a.batch * a.heads * a.queries; ++row) {
    attend_plainly(a, row / a.queries / a.heads, row / a.queries % a.heads, row % a.queries,
                   raw<float>(y) + row * a.value_depth);
  }
  return y;
}

Tensor result(Attention a, int threads = 2) {
  Tensor y = random_floats({a.batch, a.heads, a.queries, a.value_depth});
  a.y = Operands::view_of<float>(y);
  ThreadPool pool(threads);
  attend_in_place(a, pool);
  return y;
}

void check(const Attention& a) {
  EXPECT_THAT(result(a), agrees_with(plain_result(a), {1e-5, 1e-5}))
      << a.queries << " queries, " << a.keys << " keys, groups of " << a.group;
}

/// Both kernels, with whole and partial vectors, blocks and tiles.
std::vector<Operands> all_sizes() {
  return {{.queries = 1, .keys = 1},
          {.queries = 1, .keys = 37, .group = 3, .depth = 64},
          {.queries = 1, .keys = 600, .group = 7, .depth = 5, .value_depth = 83},
          {.queries = 5, .keys = 130, .group = 2, .depth = 20},
          {.queries = 25, .keys = 25, .depth = 7, .value_depth = 19},
          {.queries = 30, .keys = 230, .group = 3}};
}

TEST_P(CachedAttention, WithoutAMask) {
  for (Operands& operands : all_sizes()) check(operands.unmasked());
}

TEST_P(CachedAttention, CausalAndInAWindow) {
  for (Operands& operands : all_sizes()) {
    for (const int64_t window : {1000, 120, 3}) check(operands.causal(window, -INFINITY));
    check(operands.causal(1000, -2));
  }
}

TEST_P(CachedAttention, WithACapAndABiasForEachHead) {
  for (Operands& operands : all_sizes()) {
    Attention a = operands.causal(1000, -INFINITY);
    a.cap = 3;
    a.bias = Operands::view_of<const float>(operands.bias);
    check(a);
  }
}

TEST_P(CachedAttention, EachSequenceOrHeadHidesOtherKeys) {
  Operands operands{.queries = 70, .keys = 200};
  for (const Shape& shape : {Shape{2, 1, 1, 200}, {1, 2, 1, 200}}) {
    Tensor keep(DType::Bool, shape);
    std::fill_n(raw<bool>(keep), 30, true);
    std::fill_n(raw<bool>(keep) + 350, 50, true);
    Attention a = operands.unmasked();
    a.keep = Operands::view_of<const bool>(keep);
    a.masked = -INFINITY;
    check(a);
  }
}

TEST_P(CachedAttention, ManyQueriesOnHeadsThatAlternate) {
  Operands operands{.queries = 300, .keys = 310, .depth = 3, .value_depth = 2};
  Attention a = operands.causal(150, -INFINITY);
  a.batch = 1;
  a.k.steps = {0, a.depth, 2 * a.depth, 1};
  a.v.steps = {0, a.value_depth, 2 * a.value_depth, 1};
  check(a);
  EXPECT_TRUE(identical(result(a, 1), result(a, 3)));
}

TEST_P(CachedAttention, AQueryThatSeesNothing) {
  for (Operands& operands : all_sizes()) {
    check(operands.causal(0, std::numeric_limits<float>::lowest()));
    Attention a = operands.causal(0, -INFINITY);
    EXPECT_THAT(to_vector<float>(result(a)), testing::Each(testing::IsNan()));
    a.zeroes_nan = true;
    EXPECT_THAT(to_vector<float>(result(a)), testing::Each(0));
  }
  for (const int64_t queries : {1, 30}) check(Operands{.queries = queries, .keys = 0}.unmasked());
}

TEST_P(CachedAttention, DoesNotReadWhatNoQuerySees) {
  for (const int64_t queries : {1, 30}) {
    Operands operands{.queries = queries, .keys = 200};
    const Attention a = operands.causal(20, -INFINITY);
    const Tensor expected = plain_result(a);
    std::fill_n(raw<float>(operands.v), 150 * operands.value_depth, NAN);
    EXPECT_THAT(result(a), agrees_with(expected, {1e-5, 1e-5}));
  }
}

TEST_P(CachedAttention, IsTheSameOnAnyNumberOfThreads) {
  for (Operands& operands : all_sizes())
    EXPECT_TRUE(identical(result(operands.unmasked(), 1), result(operands.unmasked(), 3)));
}

TEST_P(CachedAttention, RotaryEmbedding) {
  for (const int64_t pairs : {1, 16, 21}) {
    const std::vector<float> x = to_vector<float>(random_floats({2 * pairs}, 1));
    const std::vector<float> cosines = to_vector<float>(random_floats({2 * pairs}, 2));
    const std::vector<float> sines = to_vector<float>(random_floats({2 * pairs}, 3));
    for (const Rotary rotary : {Rotary{.pairs = pairs}, Rotary{.pairs = pairs, .interleaved = true},
                                Rotary{.pairs = pairs, .table_step = pairs}}) {
      std::vector<float> expected(2 * pairs);
      for (int64_t i = 0; i < pairs; ++i) {
        const int64_t a = rotary.interleaved ? 2 * i : i;
        const int64_t b = a + (rotary.interleaved ? 1 : pairs);
        expected[a] = x[a] * cosines[i] - x[b] * sines[i];
        expected[b] = x[b] * cosines[i + rotary.table_step] + x[a] * sines[i + rotary.table_step];
      }
      std::vector<float> y(2 * pairs);
      rotary.turn(x.data(), cosines.data(), sines.data(), y.data());
      EXPECT_THAT(y, testing::Pointwise(testing::FloatNear(1e-6F), expected));
    }
  }
}

}  // namespace
}  // namespace onnxkit::test
