#include "ops/ml/common.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/cast.hpp"
#include "core/vectorised.hpp"
#include "kernels/scratch.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"
#include "ops/choice.hpp"
#include "ops/copies.hpp"

namespace onnxkit {
namespace {

/// The normal distribution's quantile, by bisection.
double probit(double p) {
  if (std::isnan(p) || p <= 0 || p >= 1) return p == 0 || p == 1 ? (2 * p - 1) * HUGE_VAL : NAN;
  double low = -40;
  double high = 40;
  for (int i = 0; i < 60; ++i)
    (std::erfc(-(low + high) / 2 / std::numbers::sqrt2) / 2 < p ? low : high) = (low + high) / 2;
  return high;
}

PostTransform post_transform_of(const Node& node) {
  if (node.op != "ai.onnx.ml::TreeEnsemble")
    return choice<PostTransform>(node, "post_transform",
                                 {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  const int64_t number = node.integer("post_transform", 0);
  require(number >= 0 && number <= static_cast<int64_t>(PostTransform::Probit),
          "its post_transform cannot be {}", number);
  return static_cast<PostTransform>(number);
}

/// In float32 if that is all that the output holds.
void exponentiate(std::span<double> values, DType dtype) {
  if (dtype == DType::Float64) {
    for (double& x : values) x = std::exp(x);
    return;
  }
  thread_local Scratch scratch;
  float* narrow = scratch.floats(std::ssize(values));
  std::ranges::copy(values, narrow);
  Unary{Unary::Exp}.apply(narrow, narrow, std::ssize(values));
  std::copy_n(narrow, values.size(), values.begin());
}

void apply_post_transform(PostTransform transform, const Batch& batch, DType dtype) {
  if (transform == PostTransform::None || batch.targets == 0) return;
  if (transform == PostTransform::Probit) {
    for (double& x : batch.y) x = probit(x);
    return;
  }
  if (transform == PostTransform::Logistic) {
    for (double& x : batch.y) x = -x;
    exponentiate(batch.y, dtype);
    for (double& x : batch.y) x = 1 / (1 + x);
    return;
  }
  for (int64_t row = 0; row < batch.rows; ++row) {
    const double top = std::ranges::max(batch.scores(row));
    for (double& x : batch.scores(row))
      x = transform == PostTransform::SoftmaxZero && x == 0 ? -HUGE_VAL : x - top;
  }
  exponentiate(batch.y, dtype);
  for (int64_t row = 0; row < batch.rows; ++row) {
    const std::span<double> scores = batch.scores(row);
    const double share = 1 / std::reduce(scores.begin(), scores.end());
    for (double& x : scores) x *= share;
  }
}

}  // namespace

std::optional<Tensor> attribute_tensor(const Node& node, const Strings& names) {
  for (const std::string& name : names) {
    const Attribute* attribute = node.attributes.find(name);
    if (attribute == nullptr) continue;
    std::optional<Tensor> tensor;
    std::visit(
        [&]<class T>(const T& content) {
          if constexpr (std::is_same_v<T, Weight>) tensor = content.load();
          if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Floats> ||
                        std::is_same_v<T, Strings>)
            tensor = vector_of(content);
          if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>)
            tensor = scalar_of(content);
        },
        attribute->content);
    if (tensor && tensor->size() > 0) return tensor;
  }
  return std::nullopt;
}

Numbers numbers_of(const Node& node, const std::string& name) {
  const auto tensor = attribute_tensor(node, {name, name + "_as_tensor"});
  return tensor ? to_vector<double>(*tensor) : Numbers{};
}

Dim rows_of(const Inference& in) {
  require(in.rank(0) == 1 || in.rank(0) == 2, "it needs rows of features, not the shape {}",
          in.shape(0));
  return in.rank(0) == 2 ? in.shape(0)[0] : 1;
}

Tensor class_labels(const Node& node) {
  const auto labels =
      attribute_tensor(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  require(labels.has_value(), "it has no class labels");
  return *labels;
}

void infer_classifier(Inference& in, int64_t scores) {
  in.set_dtype(0, class_labels(in.node).dtype());
  in.set_dtype(1, DType::Float32);
  in.set_shape(0, {rows_of(in)});
  in.set_shape(1, {rows_of(in), scores});
}

double dot(std::span<const double> a, const double* b) {
  double sum = 0;
  vectorised([=, &sum] {
    sum = fold_in_lanes(std::ssize(a), 0.0, [=](int64_t i) { return a[i] * b[i]; }, std::plus{});
  });
  return sum;
}

Predictor::Predictor(const Node& node)
    : transform(post_transform_of(node)),
      labels(node.op.ends_with("Classifier") ? class_labels(node) : Tensor()) {}

void Predictor::predict(const Call& call, int64_t cost, FunctionRef<void(const Batch&)> score,
                        bool reads_doubles) const {
  const Tensor& x = call.in(0);
  Tensor& y = call.out(labels.size() > 0 ? 1 : 0);
  const int64_t rows = y.shape()[0];
  const int64_t targets = y.shape()[1];
  const int64_t width = x.shape().back();
  const auto score_rows = [&](int64_t first, int64_t count) {
    const Tensor features =
        cast(part_of(x, first * width, reads_doubles ? count * width : 0), DType::Float64);
    Tensor scores(DType::Float64, {count * targets});
    std::array<int64_t, Batch::kMostRows> chosen{};
    const Batch batch{first, count, width, targets, features.as<double>(), scores.as<double>(),
                      chosen};
    score(batch);
    for (int64_t i = 0; labels.size() > 0 && i < count; ++i) {
      require(chosen[i] < labels.size(), "it has too few class labels");
      copy_elements(labels, chosen[i], call.out(0), first + i, 1);
    }
    apply_post_transform(transform, batch, y.dtype());
    Tensor results = part_of(y, first * targets, count * targets);
    cast_into(scores, results);
  };
  call.context.engine.pool().split(rows, cost, [&](int64_t first, int64_t last) {
    for (; first < last; first += Batch::kMostRows)
      score_rows(first, std::min(Batch::kMostRows, last - first));
  });
}

}  // namespace onnxkit
