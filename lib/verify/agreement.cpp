#include "verify/agreement.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

/// A list or a batch of lists is taken for scores, and so is a tensor that is named like them.
std::optional<int64_t> axis_of_scores(const std::string& name, const Tensor& output) {
  if (!is_float(output.dtype()) || output.rank() == 0) return std::nullopt;
  const auto is_in_name = [lower = lower_case(name)](std::string_view word) {
    return lower.find(word) != std::string::npos;
  };
  // Images have their classes in front of the pixels.
  const int64_t axis = output.rank() == 4 ? 1 : output.rank() - 1;
  const bool is_list =
      output.rank() == 1 || output.size() == output.shape()[0] * output.shape()[axis];
  const bool is_named = std::ranges::any_of(std::array{"logit", "score", "prob"}, is_in_name);
  return output.shape()[axis] > 1 && (is_list || is_named) ? std::optional(axis) : std::nullopt;
}

int64_t place_of_largest(const double* scores, const AxisSplit& split) {
  int64_t best = 0;
  for (int64_t i = 1; i < split.size; ++i) {
    if (scores[i * split.inner] > scores[best * split.inner]) best = i;
  }
  return best;
}

}  // namespace

void OutputAgreement::add_item(double cosine, const std::string& sample) {
  cosines_ += cosine;
  if (items_++ > 0 && cosine >= worst_cosine) return;
  worst_cosine = cosine;
  worst_sample = sample;
}

void OutputAgreement::add(const Value& actual, const Value& expected, const std::string& sample) {
  if (!are_comparable(actual, expected))
    return add_item(difference(actual, expected, tolerance_for(expected, {})) ? 0 : 1, sample);
  if (expected.tensor().size() == 0) return;
  Tensor got = cast(actual.tensor(), DType::Float64);
  Tensor wanted = cast(expected.tensor(), DType::Float64);
  // The cosine of two single numbers is only their sign.
  const bool has_items = wanted.rank() > 1 && wanted.size() > wanted.shape()[0];
  const int64_t items = has_items ? wanted.shape()[0] : 1;
  const int64_t length = wanted.size() / items;
  for (int64_t item = 0; item < items; ++item) {
    const auto part_of = [&](Tensor& all) {
      return Tensor(DType::Float64, {length}, raw<double>(all) + item * length);
    };
    const Deviation deviation(part_of(got), part_of(wanted));
    max_abs = std::max(max_abs, deviation.max_abs);
    is_newly_non_finite = is_newly_non_finite || deviation.newly_non_finite > 0;
    add_item(deviation.newly_non_finite > 0 ? 0 : deviation.cosine,
             items > 1 ? str("{}, item {}", sample, item) : sample);
  }
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const double truth = raw<double>(wanted)[i];
    const double miss = raw<double>(got)[i] - truth;
    if (!std::isfinite(truth)) continue;
    missed_squares_ += std::isfinite(miss) ? miss * miss : INFINITY;
    expected_squares_ += truth * truth;
  }
  const auto axis = axis_of_scores(name, expected.tensor());
  if (!axis) return;
  const AxisSplit split = split_at(wanted.shape(), *axis);
  for (int64_t line = 0; line < split.outer * split.inner; ++line, ++decisions) {
    const auto choice = [&](const Tensor& scores) {
      return place_of_largest(raw<double>(scores) + split.start_of(line), split);
    };
    same_decisions += choice(got) == choice(wanted) ? 1 : 0;
  }
}

double OutputAgreement::error() const {
  return missed_squares_ > 0 ? std::sqrt(missed_squares_ / expected_squares_) : 0;
}

std::optional<double> OutputAgreement::top1() const {
  if (decisions == 0) return std::nullopt;
  return static_cast<double>(same_decisions) / static_cast<double>(decisions);
}

void Agreement::add(std::span<const NamedValue> actual, std::span<const NamedValue> expected,
                    const std::string& sample) {
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    if (outputs.size() == i) outputs.emplace_back(expected[i].name);
    outputs[i].add(actual[i].value, expected[i].value, sample);
  }
}

double Agreement::error() const {
  double worst = 0;
  for (const OutputAgreement& output : outputs) worst = std::max(worst, output.error());
  return worst;
}

double Agreement::worst_cosine() const {
  double worst = 1;
  for (const OutputAgreement& output : outputs) worst = std::min(worst, output.worst_cosine);
  return worst;
}

std::optional<double> Agreement::top1() const {
  std::optional<double> worst;
  for (const OutputAgreement& output : outputs) {
    if (const auto share = output.top1()) worst = std::min(worst.value_or(1), *share);
  }
  return worst;
}

}  // namespace onnxkit
