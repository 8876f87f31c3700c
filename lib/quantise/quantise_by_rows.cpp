// One range for a whole tensor lets its largest row set the step for all. So each row gets its own:
//
//     s    = (x - centre) * gain
//     step = max(max(s) / (255 - zero), min(s) / -zero)
//     y    = (round(s / step) @ round(w / gain)) * step + centre @ w
//
// Centre and gain tame channels that are far larger than the others, at the cost of the weights.
// They are used only where the samples show that to pay. No value is ever clipped.
#include <algorithm>
#include <cmath>

#include "quantise/methods.hpp"
#include "quantise/rounding.hpp"

namespace onnxkit {
namespace {

struct Spread {
  /// Either may be empty.
  Floats centre{}, gain{};
  int zero = 128;

  float centre_of(size_t k) const { return centre.empty() ? 0 : centre[k]; }
  float gain_of(size_t k) const { return gain.empty() ? 1 : gain[k]; }
};

struct Matrix {
  Tensor values;
  int64_t depth = values.shape()[0];
  int64_t columns = values.shape()[1];
  std::vector<double> row_squares = std::vector<double>(depth);

  std::span<const float> row(int64_t k) const {
    return values.as<float>().subspan(k * columns, columns);
  }
};

Matrix matrix_of(const Layer& layer) {
  Matrix matrix{.values = layer.weight.load()};
  for (int64_t k = 0; k < matrix.depth; ++k) {
    for (const float w : matrix.row(k)) matrix.row_squares[k] += double{w} * w;
  }
  return matrix;
}

/// Sets the zero for which the rows' steps have the least mean square, and returns that.
double fit_zero(Spread& spread, const RowSample& sample) {
  std::vector<std::pair<double, double>> ends;
  for (const Floats& row : sample.rows()) {
    auto& [low, high] = ends.emplace_back();
    for (size_t k = 0; k < row.size(); ++k) {
      const double s = (row[k] - spread.centre_of(k)) * spread.gain_of(k);
      low = std::min(low, s);
      high = std::max(high, s);
    }
  }
  double least = INFINITY;
  for (int zero = 1; zero < 255; ++zero) {
    double sum = 0;
    for (const auto [low, high] : ends)
      sum += std::pow(std::max(high / (255 - zero), -low / zero), 2);
    if (sum < least) std::tie(spread.zero, least) = std::pair(zero, sum);
  }
  return least / static_cast<double>(ends.size());
}

/// The squared error that rounding both operands adds to a row of the result, relative to how
/// much the result varies. Rounding misses by the square of its step, over 12.
double expected_error(const Matrix& w, const Spread& spread, double step_square,
                      const Channels& x) {
  double weight_squares = 0;
  double input_squares = 0;
  double result_squares = 1e-60;
  Floats peaks(w.columns);
  for (int64_t k = 0; k < w.depth; ++k) {
    const float gain = spread.gain_of(k);
    weight_squares += w.row_squares[k] / gain / gain;
    input_squares += x.mean_square(k, spread.centre_of(k)) * gain * gain;
    result_squares += x.mean_square(k, x.mean(k)) * w.row_squares[k];
    std::ranges::transform(peaks, w.row(k), peaks.begin(),
                           [inverse = 1 / gain](float peak, float value) {
                             return std::max(peak, std::abs(value) * inverse);
                           });
  }
  double weight_steps = 0;
  for (const float peak : peaks) weight_steps += std::pow(peak / 127.0, 2);
  return (step_square * weight_squares + weight_steps * input_squares) / 12 / result_squares;
}

/// Moves `share` of each channel's size into the weights. Those below the median count as that,
/// since a channel that is quiet in the samples may not stay so.
Floats gains_for(const std::vector<double>& sizes, double share) {
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  Floats gains;
  for (const double size : sizes)
    gains.push_back(size > median && median > 0 ? static_cast<float>(std::pow(median / size, share))
                                                : 1);
  return gains;
}

/// The simplest come first.
std::vector<Spread> candidates_for(const Channels& x) {
  Floats means;
  for (size_t k = 0; k < x.sums.size(); ++k) means.push_back(static_cast<float>(x.mean(k)));
  std::vector<Spread> all = {{}, {.centre = means}};
  for (const Spread& base : std::vector(all)) {
    std::vector<double> usual;
    std::vector<double> largest;
    for (size_t k = 0; k < means.size(); ++k) {
      usual.push_back(std::sqrt(x.mean_square(k, base.centre_of(k))));
      largest.push_back(std::max(x.highs[k] - base.centre_of(k), base.centre_of(k) - x.lows[k]));
    }
    for (const double share : {0.35, 0.6, 0.85}) {
      all.push_back({.centre = base.centre, .gain = gains_for(usual, share)});
      all.push_back({.centre = base.centre, .gain = gains_for(largest, share)});
    }
  }
  return all;
}

Spread best_spread(std::span<const Matrix> matrices, const Activity& input) {
  // Each of the two is a pass over the activations in other runtimes, and must earn it.
  constexpr double kCostOfAPass = 1.05;
  Spread best;
  double least = INFINITY;
  for (Spread& spread : candidates_for(input.columns.value())) {
    const double step_square = fit_zero(spread, input.rows.value());
    double error = 0;
    for (const Matrix& w : matrices)
      error += expected_error(w, spread, step_square, input.columns.value());
    error *= (spread.centre.empty() ? 1 : kCostOfAPass) * (spread.gain.empty() ? 1 : kCostOfAPass);
    if (error < least) std::tie(best, least) = std::pair(spread, error);
  }
  return best;
}

Edge* build_product(const Match& m, const Spread& spread, const ChannelCodes& w) {
  const auto number = [&](float value) { return m.constant(scalar_of(value), "constant"); };
  Edge* s = m.root().input(0);
  if (!spread.centre.empty())
    s = m.build("Sub", {s, m.constant(vector_of(spread.centre), "centre")});
  if (!spread.gain.empty()) s = m.build("Mul", {s, m.constant(vector_of(spread.gain), "gain")});
  const auto step_for = [&](const std::string& reduction, int codes) {
    Edge* end = m.opset() < 18 ? m.build(reduction, {s}, {{"axes", Ints{-1}}})
                               : m.build(reduction, {s, m.integers({-1}, "axes")});
    return m.build("Mul", {end, number(1 / static_cast<float>(codes))});
  };
  Edge* step = m.build("Max", {step_for("ReduceMax", 255 - spread.zero),
                               step_for("ReduceMin", -spread.zero), number(1e-30F)});
  Edge* one = number(1);
  Edge* zero = m.constant(scalar_of(static_cast<Code>(spread.zero)), "zero");
  Edge* codes = m.build("QuantizeLinear", {m.build("Div", {s, step}), one, zero});
  Edge* weights =
      m.build("DequantizeLinear",
              {m.constant(w.codes, "weights"), m.constant(vector_of(w.scales), "scales"),
               m.constant(Tensor(DType::Int8, {std::ssize(w.scales)}), "zeros")});
  Edge* product = m.build("MatMul", {m.build("DequantizeLinear", {codes, one, zero}), weights});
  return m.build("Mul", {product, step});
}

Floats high_codes_of(const Spread& spread, const RowSample& sample) {
  Channels codes;
  for (Floats row : sample.rows()) {
    float step = 1e-30F;
    for (size_t k = 0; k < row.size(); ++k) {
      row[k] = (row[k] - spread.centre_of(k)) * spread.gain_of(k);
      step = std::max(step, row[k] / static_cast<float>((row[k] > 0 ? 255 : 0) - spread.zero));
    }
    for (float& s : row) s = s / step + static_cast<float>(spread.zero);
    codes.add(vector_of(row), 0);
  }
  Floats highs;
  for (size_t k = 0; k < codes.sums.size(); ++k)
    highs.push_back(high_code(codes.mean(k), codes.mean_square(k, 0)));
  return highs;
}

void fit(Layer& layer, const Matrix& w, const Spread& spread, const Floats& high_codes) {
  Tensor balanced = uninitialized(DType::Float32, w.values.shape());
  std::vector<double> offsets(spread.centre.empty() ? 0 : w.columns);
  for (int64_t k = 0; k < w.depth; ++k) {
    std::ranges::transform(w.row(k), raw<float>(balanced) + k * w.columns,
                           [gain = spread.gain_of(k)](float value) { return value / gain; });
    for (size_t n = 0; n < offsets.size(); ++n)
      offsets[n] += double{spread.centre[k]} * w.row(k)[n];
  }
  layer.method = "int8, scaled by rows";
  layer.rewrite = [spread,
                   codes = round_channels(balanced, 1, unsaturating_scales(balanced, high_codes)),
                   correction = Floats(offsets.begin(), offsets.end())](Node& node) {
    replace_product(node, correction,
                    [&](const Match& m) { return build_product(m, spread, codes); });
  };
}

}  // namespace

void quantise_by_rows(std::span<Layer* const> products, const Activity* input) {
  std::vector<Matrix> matrices;
  for (const Layer* layer : products) matrices.push_back(matrix_of(*layer));
  Spread spread;
  if (input != nullptr && std::ranges::any_of(products, &Layer::is_shared)) {
    fit_zero(spread, input->rows.value());
  } else if (input != nullptr) {
    spread = best_spread(matrices, *input);
  }
  // That of a bell curve whose ends just fit.
  constexpr float kUsualHighCode = 190;
  const Floats high_codes = input != nullptr && std::ranges::none_of(products, &Layer::is_shared)
                                ? high_codes_of(spread, input->rows.value())
                                : Floats{kUsualHighCode};
  for (size_t i = 0; i < products.size(); ++i) fit(*products[i], matrices[i], spread, high_codes);
}

}  // namespace onnxkit
