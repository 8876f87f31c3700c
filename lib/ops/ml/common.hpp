// What the operators of ai.onnx.ml share.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

using Numbers = std::vector<double>;

/// The first of these attributes that the node has, as a tensor, whatever its kind.
std::optional<Tensor> attribute_tensor(const Node& node, const Strings& names);

/// The attribute, or its `_as_tensor` form; empty if there is neither.
Numbers numbers_of(const Node& node, const std::string& name);

/// A model's input is rows of features. A single axis is one row.
Dim rows_of(const Inference& in);

enum class PostTransform : std::uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

Tensor class_labels(const Node& node);

/// A label per row, and `scores` numbers.
void infer_classifier(Inference& in, int64_t scores);

/// Some rows of a model's input, and their scores, which start as zeros.
struct Batch {
  static constexpr int64_t kMostRows = 128;

  int64_t first, rows, width, targets;
  /// Empty unless the model `reads_doubles`.
  std::span<const double> x;
  std::span<double> y;
  /// A classifier sets the number of each row's label.
  std::span<int64_t> labels;

  std::span<const double> features(int64_t row) const { return x.subspan(row * width, width); }
  std::span<double> scores(int64_t row) const { return y.subspan(row * targets, targets); }
};

/// What all regressors and classifiers do around their scores.
class Predictor {
 public:
  explicit Predictor(const Node& node);

  /// Fills a regressor's output or a classifier's two. The threads share the batches; `cost` is
  /// that of a row, as for ThreadPool::split.
  void predict(const Call& call, int64_t cost, FunctionRef<void(const Batch&)> score,
               bool reads_doubles = true) const;

  PostTransform transform;
  /// A regressor has none.
  Tensor labels;
};

/// The dot product, with as many of `b` as `a` has.
double dot(std::span<const double> a, const double* b);

inline int64_t best_of(std::span<const double> scores) {
  return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace onnxkit
