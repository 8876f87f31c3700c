#include "generate/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/rowwise.hpp"

namespace onnxkit {
namespace {

/// The first of the largest.
int64_t likeliest(std::span<const float> logits) {
  size_t best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  for (size_t token = 0; token < logits.size(); ++token) {
    // A NaN fails this test too, which spares it one of its own.
    if (logits[token] <= largest) [[likely]]
      continue;
    best = token;
    largest = logits[token];
    if (std::isnan(largest)) break;
  }
  if (std::isfinite(largest)) return static_cast<int64_t>(best);
  throw Error(str("the model gives a logit of {}", largest),
              "onnxkit run --find-nan shows where such a value arises");
}

}  // namespace

Sampler::Sampler(const Sampling& settings) : settings_(settings), random_(settings.seed) {
  require(settings.temperature >= 0 && std::isfinite(settings.temperature),
          "the temperature must be a number of 0 or more");
  require(settings.top_k >= 0, "top-k must be 0 or more");
  require(settings.top_p >= 0 && settings.top_p <= 1, "top-p must be from 0 to 1");
}

int64_t Sampler::pick(std::span<const float> logits) {
  const int64_t best = likeliest(logits);
  if (settings_.temperature == 0) return best;

  // Beyond these, float32 would turn the factor into 0 or infinity.
  const auto factor = static_cast<float>(std::clamp(1 / settings_.temperature, 1e-30, 1e30));
  weights_.resize(logits.size());
  candidates_.reserve(logits.size());
  double total = exponentiate_row(logits.data(), weights_.data(), std::ssize(logits), factor);
  if (settings_.top_k > 0 && settings_.top_k < std::ssize(logits)) {
    take_likeliest(settings_.top_k);
    total = weight_of(candidates_);
  } else {
    // Even all the tokens below this weight together are less than top-p leaves out.
    const double least = (1 - settings_.top_p) * total / static_cast<double>(logits.size());
    take_all_from(std::min(static_cast<float>(least), weights_[best]));
  }
  if (settings_.top_p < 1) keep_likeliest_with(settings_.top_p * total);
  return draw();
}

double Sampler::weight_of(std::span<const Candidate> candidates) {
  double sum = 0;
  for (const Candidate& candidate : candidates) sum += candidate.weight;
  return sum;
}

void Sampler::take_all_from(float least_weight) {
  candidates_.clear();
  for (std::int32_t token = 0; token < std::ssize(weights_); ++token) {
    if (weights_[token] >= least_weight) candidates_.push_back({weights_[token], token});
  }
}

/// Gathers twice as many and keeps the better half, again and again. Soon few tokens pass the bar.
void Sampler::take_likeliest(size_t count) {
  float bar = -1;
  const auto prune = [&] {
    std::nth_element(candidates_.begin(), candidates_.begin() + count - 1, candidates_.end());
    candidates_.resize(count);
    bar = candidates_.back().weight;
  };
  candidates_.clear();
  for (std::int32_t token = 0; token < std::ssize(weights_); ++token) {
    if (weights_[token] <= bar) continue;
    candidates_.push_back({weights_[token], token});
    if (candidates_.size() == 2 * count) prune();
  }
  prune();
}

/// Keeps the fewest that reach the weight. Halving the undecided ones finds them without sorting.
void Sampler::keep_likeliest_with(double weight) {
  auto first = candidates_.begin();
  auto last = candidates_.end();
  while (last - first > 1) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last);
    if (const double likelier_half = weight_of({first, middle}); likelier_half >= weight) {
      last = middle;
    } else {
      weight -= likelier_half;
      first = middle;
    }
  }
  candidates_.erase(last, candidates_.end());
}

int64_t Sampler::draw() {
  // The standard fixes the engine's numbers, but not what its distributions make of them.
  const double fraction = static_cast<double>(random_() >> 11) * 0x1p-53;
  const double target = fraction * weight_of(candidates_);
  double sum = 0;
  for (const auto& [weight, token] : candidates_) {
    sum += weight;
    if (sum > target) return token;
  }
  return candidates_.back().token;
}

}  // namespace onnxkit
