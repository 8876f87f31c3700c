// What the samples show of a model's tensors. None of it grows with their number.
#pragma once

#include <optional>
#include <random>

#include "graph/module.hpp"
#include "kernels/quantise.hpp"
#include "verify/samples.hpp"

namespace onnxkit {

/// Bins are the leading bits of a float, so they need no range in advance. Each is 3% wide.
class Histogram {
 public:
  void add(std::span<const float> values);

  /// The one with the least squared error, in which clipping counts `caution` times. If that is
  /// infinite, it covers every value.
  Quantiser best_quantiser(double caution) const;

 private:
  static constexpr int kDroppedBits = 18;
  std::vector<int64_t> counts_ = std::vector<int64_t>(1 << (32 - kDroppedBits));
};

struct Channels {
  int64_t count = 0;
  std::vector<double> sums, squares;
  Floats lows, highs;

  void add(const Tensor& x, int64_t axis);
  double mean(size_t channel) const { return sums[channel] / static_cast<double>(count); }
  /// Of the distance from `centre`.
  double mean_square(size_t channel, double centre) const;
};

/// Some rows along the last axis, each of all that were seen with the same chance.
class RowSample {
 public:
  void add(const Tensor& x);
  const std::vector<Floats>& rows() const { return rows_; }

 private:
  std::vector<Floats> rows_;
  int64_t seen_ = 0;
  std::mt19937_64 random_;  // NOLINT(bugprone-random-generator-seed): results must repeat.
};

/// Only the parts that are there beforehand are filled in.
struct Activity {
  /// The largest finite magnitude.
  std::optional<float> peak;
  std::optional<Histogram> histogram;
  /// Along the last axis, and along the second.
  std::optional<Channels> columns, channels;
  std::optional<RowSample> rows;
  bool is_seen = false;
};

/// By the tensors' names.
using Activities = std::map<std::string, Activity>;

/// Runs the samples. Afterwards the tensors that none of them reached are gone.
void observe(const Module& module, std::span<const Sample> samples, Activities& wanted,
             ThreadPool& pool);

}  // namespace onnxkit
