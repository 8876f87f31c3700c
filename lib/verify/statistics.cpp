#include "verify/statistics.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/vectorised.hpp"

namespace onnxkit {
namespace {

/// Gives the elements as doubles, a piece at a time, so that a large tensor needs no second copy.
std::vector<double> piece_of(const Tensor& tensor, int64_t first) {
  constexpr int64_t kPiece = 1 << 14;
  Tensor part = uninitialized(tensor.dtype(), {std::min(kPiece, tensor.size() - first)});
  copy_elements(tensor, first, part, 0, part.size());
  return to_vector<double>(part);
}

template <class Combine, class Term = std::identity>
double folded(std::span<const double> values, double neutral, Combine combine, Term term = {}) {
  double total = neutral;
  vectorised([=, &total] {
    total = fold_in_lanes(
        std::ssize(values), neutral, [=](int64_t i) { return term(values[i]); }, combine);
  });
  return total;
}

double rounding_room(DType dtype) {
  if (dtype == DType::Float16) return 1e-2;
  return kNarrowFloats.contains(dtype) ? 5e-2 : 1e-4;
}

}  // namespace

bool has_statistics(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool;
}

Statistics::Statistics(const Tensor& tensor) : min(INFINITY), max(-INFINITY), mean(0) {
  for (int64_t at = 0; at < tensor.size();) {
    std::vector<double> piece = piece_of(tensor, at);
    at += std::ssize(piece);
    double sum = folded(piece, 0, std::plus());
    if (!std::isfinite(sum)) {
      nans += std::ranges::count_if(piece, [](double x) { return std::isnan(x); });
      infinities += std::ranges::count_if(piece, [](double x) { return std::isinf(x); });
      std::erase_if(piece, [](double x) { return !std::isfinite(x); });
      sum = folded(piece, 0, std::plus());
    }
    mean += sum;
    min = folded(piece, min, [](double a, double b) { return std::min(a, b); });
    max = folded(piece, max, [](double a, double b) { return std::max(a, b); });
    zeros +=
        std::lround(folded(piece, 0, std::plus(), [](double x) { return x == 0 ? 1.0 : 0.0; }));
  }
  const int64_t finite = tensor.size() - nans - infinities;
  mean /= static_cast<double>(std::max<int64_t>(finite, 1));
  if (finite == 0) min = max = mean = NAN;
}

Deviation::Deviation(const Tensor& actual, const Tensor& expected) {
  double dot = 0;
  double actual_squares = 0;
  double expected_squares = 0;
  for (int64_t at = 0; at < actual.size();) {
    const std::vector<double> a = piece_of(actual, at);
    const std::vector<double> b = piece_of(expected, at);
    for (size_t i = 0; i < a.size(); ++i) {
      if (!std::isfinite(b[i])) continue;
      if (!std::isfinite(a[i])) {
        ++newly_non_finite;
        continue;
      }
      max_abs = std::max(max_abs, std::abs(a[i] - b[i]));
      scale = std::max(scale, std::abs(b[i]));
      dot += a[i] * b[i];
      actual_squares += a[i] * a[i];
      expected_squares += b[i] * b[i];
    }
    at += std::ssize(a);
  }
  if (max_abs > 0)
    cosine = dot == 0 ? 0 : dot / std::sqrt(actual_squares) / std::sqrt(expected_squares);
}

bool are_comparable(const Value& actual, const Value& expected) {
  return actual.is_tensor() && expected.is_tensor() &&
         actual.tensor().shape() == expected.tensor().shape() &&
         has_statistics(actual.tensor().dtype()) && has_statistics(expected.tensor().dtype());
}

Tolerance tolerance_for(const Value& expected, const Tolerances& given, DType precision) {
  Tolerance tolerance{given.rtol.value_or(1e-3), given.atol.value_or(0)};
  if (given.atol || expected.is_none()) return tolerance;
  if (const auto* map = std::get_if<Map>(&expected))
    return tolerance_for(map->values, given, precision);
  if (!expected.is_tensor()) {
    for (const Value& item : expected.sequence())
      tolerance.absolute =
          std::max(tolerance.absolute, tolerance_for(item, given, precision).absolute);
  } else if (is_float(expected.tensor().dtype())) {
    const Statistics statistics(expected.tensor());
    tolerance.absolute =
        std::max(rounding_room(expected.tensor().dtype()), rounding_room(precision)) *
        std::fmax(std::fmax(-statistics.min, statistics.max), 0);
  }
  return tolerance;
}

}  // namespace onnxkit
