// How well a lossy model's outputs agree with the original's, over any number of samples.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/tensor.hpp"

namespace onnxkit {

/// Each item along an output's first axis counts as a sample, so that a batch hides no bad one.
class OutputAgreement {
 public:
  explicit OutputAgreement(std::string output) : name(std::move(output)) {}

  void add(const Value& actual, const Value& expected, const std::string& sample);

  /// The distance of all results from the expected ones, relative to the size of those.
  double error() const;
  double mean_cosine() const { return items_ > 0 ? cosines_ / static_cast<double>(items_) : 1; }
  /// How often the largest score is in the same place. Nothing unless the output looks like scores.
  std::optional<double> top1() const;

  std::string name;
  double max_abs = 0;
  /// 0 for a sample whose results cannot be compared, or are newly NaN or infinite.
  double worst_cosine = 1;
  std::string worst_sample;
  bool is_newly_non_finite = false;
  int64_t decisions = 0, same_decisions = 0;

 private:
  void add_item(double cosine, const std::string& sample);

  int64_t items_ = 0;
  double cosines_ = 0, missed_squares_ = 0, expected_squares_ = 0;
};

struct Agreement {
  std::vector<OutputAgreement> outputs;

  /// Both lists are in the same order.
  void add(std::span<const NamedValue> actual, std::span<const NamedValue> expected,
           const std::string& sample);

  // Each of these is the worst of any output.
  double error() const;
  double worst_cosine() const;
  std::optional<double> top1() const;
};

}  // namespace onnxkit
