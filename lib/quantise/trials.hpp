// Holding quantised models against their original.
#pragma once

#include "quantise/recipe.hpp"
#include "runtime/executor.hpp"
#include "verify/agreement.hpp"

namespace onnxkit {

class Trials {
 public:
  /// If `rounds_each_node`, candidates run as written: the fast path computes float16 in float32,
  /// and so is kinder than other runtimes.
  Trials(const Module& original, bool rounds_each_node, ThreadPool& pool);

  /// Seeded inputs on which the original runs, if any can be found.
  std::optional<Sample> seeded_sample();

  Agreement compare(const Module& candidate, std::span<const Sample> samples);

  /// The least milliseconds of a few runs, of the original and of the candidate.
  std::pair<double, double> race(const Module& candidate, const Sample& sample);

  /// For each of the recipe's layers, what it alone adds to its result when it gets the float
  /// model's input. NaN for one that the sample does not reach.
  std::vector<double> own_errors(const Module& floats, const Recipe& recipe, const Sample& sample);

 private:
  Execution execution() const { return {.threads = pool_.size(), .lowering = {.repeated = true}}; }

  bool rounds_each_node_;
  ThreadPool& pool_;
  Executor original_;
};

}  // namespace onnxkit
