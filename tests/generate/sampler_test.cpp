#include "generate/sampler.hpp"

#include <cmath>
#include <numeric>

#include "core/cast.hpp"
#include "support/allocations.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// What the settings mean, by sorting.
std::vector<double> probabilities(const Floats& logits, const Sampling& settings) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t token) { return logits[token]; });
  if (settings.top_k > 0) order.resize(std::min<size_t>(settings.top_k, order.size()));
  const auto weight = [&](size_t token) { return std::exp(logits[token] / settings.temperature); };
  double total = 0;
  for (const size_t token : order) total += weight(token);
  std::vector<double> shares(logits.size());
  double kept = 0;
  for (const size_t token : order) {
    kept += shares[token] = weight(token);
    if (kept >= settings.top_p * total) break;
  }
  for (double& share : shares) share /= kept;
  return shares;
}

TEST(Sampler, DrawsEachTokenAsOftenAsTheSettingsSay) {
  constexpr int kDraws = 10'000;
  Floats logits = to_vector<float>(random_floats({37}));
  logits[5] = -kInfinity;
  for (const Sampling& settings :
       std::vector<Sampling>{{.temperature = 1},
                             {.temperature = 0.3},
                             {.temperature = 1, .top_k = 4},
                             {.temperature = 1, .top_k = 30},
                             {.temperature = 1, .top_k = 99},
                             {.temperature = 0.2, .top_p = 0.8},
                             {.temperature = 1, .top_p = 0},
                             {.temperature = 2, .top_k = 9, .top_p = 0.5}}) {
    Sampler sampler(settings);
    std::vector<int> counts(logits.size());
    for (int draw = 0; draw < kDraws; ++draw) ++counts.at(sampler.pick(logits));
    const std::vector<double> shares = probabilities(logits, settings);
    for (size_t token = 0; token < logits.size(); ++token) {
      const double expected = shares[token] * kDraws;
      EXPECT_NEAR(counts[token], expected, 5 * std::sqrt(expected))
          << "token " << token << ", top-k " << settings.top_k << ", top-p " << settings.top_p;
    }
  }
}

TEST(Sampler, TiesGoToTheFirstToken) {
  const Floats logits = {-kInfinity, 2, 1, 2, 2};
  EXPECT_EQ(Sampler({}).pick(logits), 1);
  EXPECT_EQ(Sampler({.temperature = 1, .top_k = 1}).pick(logits), 1);
  EXPECT_EQ(Sampler({.temperature = 1, .top_p = 0}).pick(Floats(7, 3)), 0);
}

TEST(Sampler, TakesExtremeTemperatures) {
  const Floats logits = {-kInfinity, 1, 90, -3e38F};
  EXPECT_EQ(Sampler({.temperature = 1e-300}).pick(logits), 2);
  Sampler hot({.temperature = 1e300});
  std::set<int64_t> picked;
  for (int draw = 0; draw < 50; ++draw) picked.insert(hot.pick(logits));
  EXPECT_THAT(picked, testing::ElementsAre(1, 2));
}

TEST(Sampler, RefusesLogitsThatMeanNothing) {
  for (const Floats& logits : {Floats{3, std::nanf(""), 4}, {1, kInfinity}, {-kInfinity}})
    EXPECT_THAT([&] { Sampler({}).pick(logits); }, is_refused("the model gives a logit of"));
}

TEST(Sampler, RefusesSettingsOutOfRange) {
  EXPECT_THAT([] { Sampler({.temperature = -1}); }, is_refused("temperature"));
  EXPECT_THAT([] { Sampler({.top_k = -1}); }, is_refused("top-k"));
  EXPECT_THAT([] { Sampler({.top_p = 1.5}); }, is_refused("top-p"));
}

TEST(Sampler, OnlyItsFirstPickAllocates) {
  Sampler sampler({.temperature = 1, .top_p = 0.9});
  Floats peaked(1000);
  peaked[7] = 50;
  const Floats flat(1000);
  sampler.pick(peaked);
  const int64_t before = allocations();
  sampler.pick(flat);
  EXPECT_EQ(allocations(), before);
}

}  // namespace
}  // namespace onnxkit::test
