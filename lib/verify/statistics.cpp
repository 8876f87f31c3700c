#include "verify/statistics.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/vectorised.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kPiece = 1 << 14;

/// Gives the elements as doubles, a piece at a time, so that a large tensor needs no second copy.
std::vector<double> piece_of(const Tensor& tensor, int64_t first) {
  Tensor part = uninitialized(tensor.dtype(), {std::min(kPiece, tensor.size() - first)});
  copy_elements(tensor, first, part, 0, part.size());
  return to_vector<double>(part);
}

template <class T, class Total, class Combine, class Term = std::identity>
Total folded(std::span<const T> values, Total neutral, Combine combine, Term term = {}) {
  Total total = neutral;
  vectorised([=, &total] {
    total = fold_in_lanes(
        std::ssize(values), neutral, [=](int64_t i) { return term(values[i]); }, combine);
  });
  return total;
}

/// `mean` holds the sum so far.
template <class T>
void count_in(std::span<const T> piece, Statistics& all) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  std::vector<T> finite;
  double sum = folded(piece, 0.0, std::plus());
  if (!std::isfinite(sum)) {
    all.nans += std::ranges::count_if(piece, [](T x) { return std::isnan(x); });
    all.infinities += std::ranges::count_if(piece, [](T x) { return std::isinf(x); });
    std::ranges::copy_if(piece, std::back_inserter(finite), [](T x) { return std::isfinite(x); });
    piece = finite;
    sum = folded(piece, 0.0, std::plus());
  }
  all.mean += sum;
  all.min = std::fmin(all.min, folded(piece, kInfinity, [](T a, T b) { return b < a ? b : a; }));
  all.max = std::fmax(all.max, folded(piece, -kInfinity, [](T a, T b) { return b > a ? b : a; }));
  all.zeros +=
      std::lround(folded(piece, T{0}, std::plus(), [](T x) -> T { return x == 0 ? 1 : 0; }));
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
  for (int64_t at = 0; at < tensor.size(); at += kPiece) {
    if (tensor.dtype() == DType::Float32) {
      count_in(tensor.as<float>().subspan(at, std::min(kPiece, tensor.size() - at)), *this);
    } else {
      count_in<double>(piece_of(tensor, at), *this);
    }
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
