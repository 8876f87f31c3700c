// Picking the next token from its logits.
#pragma once

#include <random>

#include "onnxkit/generate.hpp"

namespace onnxkit {

/// Its time is linear in the vocabulary, and only its first pick allocates.
class Sampler {
 public:
  /// Refuses settings that are out of range.
  explicit Sampler(const Sampling& settings);

  /// Refuses logits among which is a NaN, or whose largest is not finite.
  std::int64_t pick(std::span<const float> logits);

 private:
  struct Candidate {
    /// Its probability, times a factor that all share.
    float weight;
    std::int32_t token;

    /// The likelier comes first.
    bool operator<(const Candidate& other) const {
      return weight != other.weight ? weight > other.weight : token < other.token;
    }
  };

  static double weight_of(std::span<const Candidate> candidates);
  void take_all_from(float least_weight);
  void take_likeliest(size_t count);
  void keep_likeliest_with(double weight);
  std::int64_t draw();

  Sampling settings_;
  std::mt19937_64 random_;
  std::vector<float> weights_;
  std::vector<Candidate> candidates_;
};

}  // namespace onnxkit
