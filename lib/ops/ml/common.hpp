// What the operators of ai.onnx.ml share.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

using Numbers = std::vector<double>;

/// The first of these attributes that the node has, as a tensor, whatever its kind.
std::optional<Tensor> attribute_tensor(const Node& node, const Strings& names);

/// The attribute, or its `_as_tensor` form; empty if there is neither.
Numbers numbers_of(const Node& node, const std::string& name);

/// A model's input: rows of features. A single axis is one row.
struct Features {
  int64_t rows, width;
  Numbers values;

  explicit Features(const Tensor& x);
  std::span<const double> row(int64_t i) const {
    return std::span(values).subspan(i * width, width);
  }
};

Dim rows_of(const Inference& in);

enum class PostTransform : std::uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform post_transform_of(const Node& node);
void apply_post_transform(PostTransform transform, std::span<double> scores);

Tensor class_labels(const Node& node);

/// A label per row, and `scores` numbers.
void infer_classifier(Inference& in, int64_t scores);

/// Fills a regressor's output or a classifier's two. `score` gets a row and its zeroed scores, and
/// for a classifier returns the number of the label.
void predict(const Call& call,
             FunctionRef<int64_t(std::span<const double> row, std::span<double> scores)> score);

inline int64_t best_of(std::span<const double> scores) {
  return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace onnxkit
