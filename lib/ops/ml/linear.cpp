// Linear models and support vector machines.
#include <cmath>
#include <numeric>

#include "ops/choice.hpp"
#include "ops/families.hpp"
#include "ops/ml/common.hpp"

namespace onnxkit {
namespace {

using Row = std::span<const double>;

double dot(Row a, const double* b) { return std::inner_product(a.begin(), a.end(), b, 0.0); }

/// One score per row of coefficients.
class LinearModel {
 public:
  LinearModel(const Node& node, const std::string& offsets)
      : coefficients_(numbers_of(node, "coefficients")), offsets_(numbers_of(node, offsets)) {}

  void score(Row x, std::span<double> scores) const {
    require(coefficients_.size() == x.size() * scores.size(),
            "it has {} coefficients for {} features and {} scores", coefficients_.size(), x.size(),
            scores.size());
    for (size_t i = 0; i < scores.size(); ++i)
      scores[i] = dot(x, coefficients_.data() + i * x.size()) +
                  (offsets_.empty() ? 0 : offsets_[i % offsets_.size()]);
  }
  bool has_one_score(Row x) const { return coefficients_.size() == x.size(); }

 private:
  Numbers coefficients_, offsets_;
};

void infer_regressor(Inference& in) {
  in.set_dtype(0, DType::Float32);
  in.set_shape(0, {rows_of(in), in.node.integer("targets", 1)});
}

void evaluate_linear(const Call& call, const std::string& offsets) {
  const LinearModel model(call.node, offsets);
  predict(call, [&](Row x, std::span<double> scores) {
    // Two classes may share one score, which is the second's.
    const bool shared = call.wants(1) && scores.size() == 2 && model.has_one_score(x);
    model.score(x, shared ? scores.last(1) : scores);
    if (shared) scores[0] = -scores[1];
    return best_of(scores);
  });
}

class SupportVectors {
 public:
  SupportVectors(const Node& node, int64_t count)
      : kind_(choice<Kind>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
        count_(count),
        vectors_(numbers_of(node, "support_vectors")),
        parameters_(numbers_of(node, "kernel_params")) {
    parameters_.resize(3);
  }

  Numbers kernels(Row x) const {
    require(std::ssize(vectors_) == checked_multiply(count_, std::ssize(x)),
            "its {} support vectors do not have {} features", count_, x.size());
    Numbers values(count_);
    for (int64_t i = 0; i < count_; ++i) values[i] = kernel(x, vectors_.data() + i * x.size());
    return values;
  }

 private:
  enum class Kind : std::uint8_t { Linear, Polynomial, Radial, Sigmoid };

  double kernel(Row x, const double* vector) const {
    const double gamma = parameters_[0];
    if (kind_ == Kind::Linear) return dot(x, vector);
    if (kind_ == Kind::Radial)
      return std::exp(-gamma *
                      std::inner_product(x.begin(), x.end(), vector, 0.0, std::plus{},
                                         [](double a, double b) { return (a - b) * (a - b); }));
    const double shifted = gamma * dot(x, vector) + parameters_[1];
    return kind_ == Kind::Sigmoid ? std::tanh(shifted) : std::pow(shifted, parameters_[2]);
  }

  Kind kind_;
  int64_t count_;
  Numbers vectors_, parameters_;
};

void evaluate_svm_regressor(const Call& call) {
  const int64_t count = call.node.integer("n_supports", 0);
  const SupportVectors vectors(call.node, count);
  const LinearModel model(call.node, "rho");
  predict(call, [&](Row x, std::span<double> scores) {
    model.score(count > 0 ? vectors.kernels(x) : Numbers(x.begin(), x.end()), scores);
    if (call.node.flag("one_class")) scores[0] = scores[0] > 0 ? 1 : -1;
    return 0;
  });
}

/// Class probabilities from those of each class against each other, by the fixed-point iteration of
/// Wu, Lin and Weng, stopped where LIBSVM stops it.
void couple(const std::vector<Numbers>& wins, std::span<double> p) {
  const size_t n = p.size();
  std::vector<Numbers> q(n, Numbers(n));
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < n; ++j) q[i][i] += wins[j][i] * wins[j][i];
    for (size_t j = 0; j < n; ++j) q[i][j] -= wins[j][i] * wins[i][j];
  }
  std::ranges::fill(p, 1 / static_cast<double>(n));
  const auto gap = [&](size_t i) {
    double energy = 0;
    for (size_t j = 0; j < n; ++j) energy += p[j] * dot(p, q[j].data());
    return energy - dot(p, q[i].data());
  };
  for (size_t round = 0; round < std::max<size_t>(100, n); ++round) {
    double worst = 0;
    for (size_t i = 0; i < n; ++i) worst = std::max(worst, std::abs(gap(i)));
    if (worst < 0.005 / static_cast<double>(n)) return;
    for (size_t i = 0; i < n; ++i) {
      const double step = gap(i) / q[i][i];
      p[i] += step;
      for (double& share : p) share /= 1 + step;
    }
  }
}

void infer_svm_classifier(Inference& in) {
  const int64_t classes = class_labels(in.node).size();
  const bool by_pairs =
      !in.node.integers("vectors_per_class").empty() && numbers_of(in.node, "prob_a").empty();
  infer_classifier(in, by_pairs && classes > 2 ? classes * (classes - 1) / 2 : classes);
}

/// Each pair of classes has a machine, and a vote.
void evaluate_svm_classifier(const Call& call) {
  const Ints counts = call.node.integers("vectors_per_class");
  if (counts.empty()) return evaluate_linear(call, "rho");
  const size_t classes = counts.size();
  const size_t pairs = classes * (classes - 1) / 2;
  Ints starts = {0};
  for (const int64_t count : counts) starts.push_back(checked_add(starts.back(), count));
  const Numbers coefficients = numbers_of(call.node, "coefficients");
  const Numbers rho = numbers_of(call.node, "rho");
  const Numbers slopes = numbers_of(call.node, "prob_a");
  const Numbers shifts = numbers_of(call.node, "prob_b");
  require(classes > 1 && std::cmp_equal(classes, class_labels(call.node).size()) &&
              std::ranges::is_sorted(starts) &&
              coefficients.size() / (classes - 1) == static_cast<size_t>(starts.back()) &&
              rho.size() == pairs && slopes.size() == shifts.size() &&
              (slopes.empty() || slopes.size() == pairs),
          "its attributes do not fit its {} classes", classes);
  const SupportVectors vectors(call.node, starts.back());
  predict(call, [&](Row x, std::span<double> scores) {
    const Numbers kernels = vectors.kernels(x);
    const auto part = [&](size_t own, size_t row) {
      return dot(Row(kernels).subspan(starts[own], counts[own]),
                 coefficients.data() + row * kernels.size() + starts[own]);
    };
    Numbers votes(classes);
    std::vector<Numbers> wins(classes, Numbers(classes));
    for (size_t i = 0, pair = 0; i < classes; ++i) {
      for (size_t j = i + 1; j < classes; ++j, ++pair) {
        const double decision = part(i, j - 1) + part(j, i) + rho[pair];
        ++votes[decision > 0 ? i : j];
        if (slopes.empty()) {
          scores[pair] = classes == 2 ? -decision : decision;
          if (classes == 2) scores[1] = decision;
          continue;
        }
        wins[i][j] =
            std::clamp(1 / (1 + std::exp(decision * slopes[pair] + shifts[pair])), 1e-7, 1 - 1e-7);
        wins[j][i] = 1 - wins[i][j];
      }
    }
    if (!slopes.empty()) couple(wins, scores);
    return best_of(votes);
  });
}

}  // namespace

Operators linear_model_operators() {
  const auto linear = [](const Call& call) { evaluate_linear(call, "intercepts"); };
  return {
      {.name = "ai.onnx.ml::LinearRegressor",
       .types = kNumbers,
       .infer = infer_regressor,
       .evaluate = linear},
      {.name = "ai.onnx.ml::LinearClassifier",
       .outputs = {2},
       .types = kNumbers,
       .infer = [](Inference& in) { infer_classifier(in, class_labels(in.node).size()); },
       .evaluate = linear},
      {.name = "ai.onnx.ml::SVMRegressor",
       .types = kNumbers,
       .infer = infer_regressor,
       .evaluate = evaluate_svm_regressor},
      {.name = "ai.onnx.ml::SVMClassifier",
       .outputs = {2},
       .types = kNumbers,
       .infer = infer_svm_classifier,
       .evaluate = evaluate_svm_classifier},
  };
}

}  // namespace onnxkit
