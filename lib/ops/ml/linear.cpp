// Linear models and support vector machines.
#include <cmath>

#include "core/vectorised.hpp"
#include "kernels/doubles.hpp"
#include "kernels/scratch.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"
#include "ops/ml/common.hpp"

namespace onnxkit {
namespace {

using Row = std::span<const double>;

/// One score per row of coefficients.
class Coefficients {
 public:
  explicit Coefficients(const Node& node)
      : values_(numbers_of(node, "coefficients")),
        narrow_(values_.begin(), values_.end()),
        offsets_(
            numbers_of(node, node.op.find("SVM") != std::string::npos ? "rho" : "intercepts")) {}

  int64_t size() const { return std::ssize(values_); }

  void require_fit(int64_t features, int64_t scores) const {
    require(size() == features * scores, "it has {} coefficients for {} features and {} scores",
            size(), features, scores);
  }

  void score(Row x, std::span<double> scores) const {
    require_fit(std::ssize(x), std::ssize(scores));
    for (size_t i = 0; i < scores.size(); ++i) scores[i] = dot(x, values_.data() + i * x.size());
    add_offsets(scores);
  }

  /// The last `count` scores of each row, as one product in float32.
  void score(const float* x, const Batch& batch, int64_t count, const Engine& engine) const {
    require_fit(batch.width, count);
    thread_local Scratch scratch;
    float* products = scratch.floats(batch.rows * count);
    engine.multiply<float>({.m = batch.rows,
                            .n = count,
                            .k = batch.width,
                            .a = {x + batch.first * batch.width, batch.width},
                            .b = {narrow_.data(), 1, batch.width},
                            .c = products,
                            .c_row_step = count});
    thread_local Numbers offsets;
    offsets.assign(count, 0);
    add_offsets(offsets);
    vectorised([=, added = offsets.data()] {
      for (int64_t row = 0; row < batch.rows; ++row) {
        double* scores = batch.scores(row).last(count).data();
        for (int64_t i = 0; i < count; ++i) scores[i] = products[row * count + i] + added[i];
      }
    });
  }

 private:
  void add_offsets(std::span<double> scores) const {
    const bool has_each = offsets_.size() >= scores.size();
    for (size_t i = 0; !offsets_.empty() && i < scores.size(); ++i)
      scores[i] += offsets_[has_each ? i : i % offsets_.size()];
  }

  Numbers values_;
  Floats narrow_;
  Numbers offsets_;
};

void infer_regressor(Inference& in) {
  in.set_dtype(0, DType::Float32);
  in.set_shape(0, {rows_of(in), in.node.integer("targets", 1)});
}

class LinearModel {
 public:
  explicit LinearModel(const Node& node) : predictor_(node), coefficients_(node) {}

  void operator()(const Call& call) const {
    const Tensor& x = call.in(0);
    const bool in_floats = x.dtype() == DType::Float32 && call.context.engine.kind != Engine::Plain;
    const bool classifies = predictor_.labels.size() > 0;
    const auto score = [&](const Batch& batch) {
      // Two classes may share one score, which is the second's.
      const bool shared = predictor_.labels.size() == 2 && coefficients_.size() == batch.width;
      const int64_t count = shared ? 1 : batch.targets;
      if (in_floats) coefficients_.score(raw<float>(x), batch, count, {call.context.engine.kind});
      for (int64_t row = 0; row < batch.rows; ++row) {
        const std::span<double> scores = batch.scores(row);
        if (!in_floats) coefficients_.score(batch.features(row), scores.last(count));
        if (shared) scores[0] = -scores[1];
        if (classifies) batch.labels[row] = best_of(scores);
      }
    };
    predictor_.predict(call, coefficients_.size(), score, /*reads_doubles=*/!in_floats);
  }

 private:
  Predictor predictor_;
  Coefficients coefficients_;
};

/// From one vector after another to one feature after another.
Numbers by_features(const Numbers& vectors, int64_t count) {
  if (count <= 0 || std::ssize(vectors) % count != 0) return vectors;
  const int64_t features = std::ssize(vectors) / count;
  Numbers result(vectors.size());
  for (int64_t i = 0; i < std::ssize(vectors); ++i)
    result[i % features * count + i / features] = vectors[i];
  return result;
}

class SupportVectors {
 public:
  SupportVectors(const Node& node, int64_t count)
      : kind_(choice<Kind>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
        count_(count),
        vectors_(by_features(numbers_of(node, "support_vectors"), count)),
        parameters_(numbers_of(node, "kernel_params")) {
    parameters_.resize(3);
  }

  int64_t count() const { return count_; }
  int64_t size() const { return std::ssize(vectors_); }

  Numbers kernels(Row x) const {
    require(std::ssize(vectors_) == checked_multiply(count_, std::ssize(x)),
            "its {} support vectors do not have {} features", count_, x.size());
    const auto squared_gap = [](double a, double b) { return (a - b) * (a - b); };
    Numbers values = kind_ == Kind::Radial ? sums(x, squared_gap) : sums(x, std::multiplies{});
    const double gamma = parameters_[0];
    if (kind_ == Kind::Linear) return values;
    for (double& sum : values)
      sum = kind_ == Kind::Radial ? -gamma * sum : gamma * sum + parameters_[1];
    if (kind_ == Kind::Polynomial) {
      for (double& base : values) base = std::pow(base, parameters_[2]);
    } else {
      apply_to_doubles(kind_ == Kind::Radial ? DoubleFunction::Exp : DoubleFunction::Tanh,
                       values.data(), values.data(), count_);
    }
    return values;
  }

 private:
  enum class Kind : std::uint8_t { Linear, Polynomial, Radial, Sigmoid };

  /// For each vector, the sum of `term` over its features and those of `x`.
  template <class Term>
  Numbers sums(Row x, Term term) const {
    Numbers totals(count_);
    vectorised([=, y = totals.data(), first = vectors_.data(), count = count_] {
      const double* features = first;
      for (const double own : x) {
        for (int64_t i = 0; i < count; ++i) y[i] += term(own, features[i]);
        features += count;
      }
    });
    return totals;
  }

  Kind kind_;
  int64_t count_;
  Numbers vectors_, parameters_;
};

class SvmRegressor {
 public:
  explicit SvmRegressor(const Node& node)
      : predictor_(node), vectors_(node, node.integer("n_supports", 0)), coefficients_(node) {}

  void operator()(const Call& call) const {
    const bool gives_sign = call.node.flag("one_class");
    predictor_.predict(call, vectors_.size() + coefficients_.size(), [&](const Batch& batch) {
      for (int64_t row = 0; row < batch.rows; ++row) {
        const Row x = batch.features(row);
        const std::span<double> scores = batch.scores(row);
        coefficients_.score(vectors_.count() > 0 ? Row(vectors_.kernels(x)) : x, scores);
        if (gives_sign) scores[0] = scores[0] > 0 ? 1 : -1;
      }
    });
  }

 private:
  Predictor predictor_;
  SupportVectors vectors_;
  Coefficients coefficients_;
};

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
class SvmClassifier {
 public:
  explicit SvmClassifier(const Node& node)
      : predictor_(node),
        starts_(starts_of(node)),
        vectors_(node, starts_.back()),
        coefficients_(numbers_of(node, "coefficients")),
        rho_(numbers_of(node, "rho")),
        slopes_(numbers_of(node, "prob_a")),
        shifts_(numbers_of(node, "prob_b")) {
    const size_t pairs = classes() * (classes() - 1) / 2;
    require(classes() > 1 && std::cmp_equal(classes(), predictor_.labels.size()) &&
                std::ranges::is_sorted(starts_) &&
                coefficients_.size() / (classes() - 1) == static_cast<size_t>(starts_.back()) &&
                rho_.size() == pairs && slopes_.size() == shifts_.size() &&
                (slopes_.empty() || slopes_.size() == pairs),
            "its attributes do not fit its {} classes", classes());
  }

  void operator()(const Call& call) const {
    predictor_.predict(call, vectors_.size(), [&](const Batch& batch) {
      for (int64_t row = 0; row < batch.rows; ++row)
        batch.labels[row] = classify(vectors_.kernels(batch.features(row)), batch.scores(row));
    });
  }

 private:
  static Ints starts_of(const Node& node) {
    Ints starts = {0};
    for (const int64_t count : node.integers("vectors_per_class"))
      starts.push_back(checked_add(starts.back(), count));
    return starts;
  }

  size_t classes() const { return starts_.size() - 1; }

  int64_t classify(Row kernels, std::span<double> scores) const {
    const auto part = [&](size_t own, size_t row) {
      return dot(kernels.subspan(starts_[own], starts_[own + 1] - starts_[own]),
                 coefficients_.data() + row * kernels.size() + starts_[own]);
    };
    Numbers votes(classes());
    std::vector<Numbers> wins(classes(), Numbers(classes()));
    for (size_t i = 0, pair = 0; i < classes(); ++i) {
      for (size_t j = i + 1; j < classes(); ++j, ++pair) {
        const double decision = part(i, j - 1) + part(j, i) + rho_[pair];
        ++votes[decision > 0 ? i : j];
        if (slopes_.empty()) {
          scores[pair] = classes() == 2 ? -decision : decision;
          if (classes() == 2) scores[1] = decision;
          continue;
        }
        wins[i][j] = std::clamp(1 / (1 + std::exp(decision * slopes_[pair] + shifts_[pair])), 1e-7,
                                1 - 1e-7);
        wins[j][i] = 1 - wins[i][j];
      }
    }
    if (!slopes_.empty()) couple(wins, scores);
    return best_of(votes);
  }

  Predictor predictor_;
  /// Where each class's support vectors start, and where the last ones end.
  Ints starts_;
  SupportVectors vectors_;
  Numbers coefficients_, rho_, slopes_, shifts_;
};

Evaluate load_svm_classifier(const Node& node) {
  return node.integers("vectors_per_class").empty() ? load_as<LinearModel>(node)
                                                    : load_as<SvmClassifier>(node);
}

}  // namespace

Operators linear_model_operators() {
  return {
      {.name = "ai.onnx.ml::LinearRegressor",
       .types = kNumbers,
       .infer = infer_regressor,
       .load = load_as<LinearModel>},
      {.name = "ai.onnx.ml::LinearClassifier",
       .outputs = {2},
       .types = kNumbers,
       .infer = [](Inference& in) { infer_classifier(in, class_labels(in.node).size()); },
       .load = load_as<LinearModel>},
      {.name = "ai.onnx.ml::SVMRegressor",
       .types = kNumbers,
       .infer = infer_regressor,
       .load = load_as<SvmRegressor>},
      {.name = "ai.onnx.ml::SVMClassifier",
       .outputs = {2},
       .types = kNumbers,
       .infer = infer_svm_classifier,
       .load = load_svm_classifier},
  };
}

}  // namespace onnxkit
