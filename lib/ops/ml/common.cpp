#include "ops/ml/common.hpp"

#include <cmath>
#include <numbers>

#include "core/cast.hpp"
#include "ops/choice.hpp"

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

Features::Features(const Tensor& x)
    : rows(x.rank() > 1 ? x.shape()[0] : 1),
      width(x.size() / std::max<int64_t>(rows, 1)),
      values(to_vector<double>(x)) {}

Dim rows_of(const Inference& in) {
  require(in.rank(0) == 1 || in.rank(0) == 2, "it needs rows of features, not the shape {}",
          in.shape(0));
  return in.rank(0) == 2 ? in.shape(0)[0] : 1;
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

void apply_post_transform(PostTransform transform, std::span<double> scores) {
  if (transform == PostTransform::None || scores.empty()) return;
  if (transform == PostTransform::Logistic || transform == PostTransform::Probit) {
    for (double& x : scores)
      x = transform == PostTransform::Probit ? probit(x) : 1 / (1 + std::exp(-x));
    return;
  }
  const double top = std::ranges::max(scores);
  double total = 0;
  for (double& x : scores)
    total += x = transform == PostTransform::SoftmaxZero && x == 0 ? 0 : std::exp(x - top);
  for (double& x : scores) x /= total;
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

void predict(const Call& call,
             FunctionRef<int64_t(std::span<const double>, std::span<double>)> score) {
  const bool classifies = call.wants(1);
  const Features x(call.in(0));
  const Tensor labels = classifies ? class_labels(call.node) : Tensor();
  const PostTransform transform = post_transform_of(call.node);
  Tensor& output = call.out(classifies ? 1 : 0);
  const int64_t width = output.shape()[1];
  Numbers scores(output.size());
  for (int64_t i = 0; i < x.rows; ++i) {
    const auto row = std::span(scores).subspan(i * width, width);
    const int64_t label = score(x.row(i), row);
    require(!classifies || label < labels.size(), "it has too few class labels");
    if (classifies) copy_elements(labels, label, call.out(0), i, 1);
    apply_post_transform(transform, row);
  }
  cast_into(vector_of(scores), output);
}

}  // namespace onnxkit
