// Formulas for which ONNX has one operator, from some opset on.
#include <numbers>

#include "ops/axes.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

Rule activation(Pattern formula, const Pattern& x, const char* op, int64_t since,
                const Attributes& attributes = {}) {
  return {std::move(formula), [=](const Match& m) {
            return m.opset() >= since && kFloats.contains(m[x]->type.dtype)
                       ? m.build(op, {m[x]}, attributes)
                       : nullptr;
          }};
}

/// x * gate / 2, in each order that exporters write it.
Pattern half_of(const Pattern& x, const Pattern& gate) {
  const Pattern half = near(0.5);
  return (x * gate * half) | (x * half * gate) | (x * (gate * half));
}

/// The axes of a reduction that keeps them. Empty if it does not, or they are not known.
Ints kept_axes(const Node& reduction) {
  const int64_t rank = rank_of(*reduction.input(0));
  const auto axes = integers_of(reduction, 1, "axes");
  if (rank < 1 || !axes || !reduction.flag("keepdims", true)) return {};
  return normal_axes(*axes, rank);
}

/// The first of the trailing axes over which a ReduceMean goes, if it keeps them.
std::optional<int64_t> first_reduced_axis(const Node& mean) {
  const Ints axes = kept_axes(mean);
  if (axes.empty()) return std::nullopt;
  const int64_t first = std::ranges::min(axes);
  return first + std::ssize(axes) == rank_of(*mean.input(0)) ? std::optional(first) : std::nullopt;
}

/// Whether `parameter` has exactly the sizes of `x` from `axis` on.
bool spans_from(const Edge& parameter, const Edge& x, int64_t axis) {
  return parameter.type.shape == Dims(x.type.shape->begin() + axis, x.type.shape->end());
}

/// Both norms divide something by the root of its mean square.
struct RootMeanSquare {
  Pattern epsilon = Pattern::scalar();
  Pattern mean;
  Pattern quotient;

  explicit RootMeanSquare(const Pattern& v)
      : mean("ReduceMean", {Pattern("Pow", {v, near(2)}) | (v * v)}) {
    const Pattern root("Sqrt", {mean + epsilon});
    quotient = (v / root) | (v * (Pattern("Reciprocal", {root}) | (near(1) / root)));
  }

  Attributes attributes(const Match& m, int64_t axis) const {
    return {{"axis", axis - rank_of(m.result())},
            {"epsilon", static_cast<float>(*scalar_value(m[epsilon]))}};
  }
};

Rule layer_norm() {
  const Pattern x;
  const Pattern scale = Pattern::constant();
  const Pattern centre("ReduceMean", {x});
  const RootMeanSquare norm(x - centre);
  return {norm.quotient * scale, [=](const Match& m) -> Edge* {
            const auto axis = first_reduced_axis(m.node(centre));
            if (m.opset() < 17 || !is_float32(*m[x]) || !axis ||
                axis != first_reduced_axis(m.node(norm.mean)) ||
                !spans_from(*m[scale], *m[x], *axis))
              return nullptr;
            return m.build("LayerNormalization", {m[x], m[scale]}, norm.attributes(m, *axis));
          }};
}

Rule layer_norm_bias() {
  const Pattern bias = Pattern::constant();
  const Pattern scale;
  const Pattern norm("LayerNormalization", {Pattern(), scale});
  return {norm + bias, [=](const Match& m) -> Edge* {
            const Node& node = m.node(norm);
            if (node.input(2) != nullptr || !same_shape(*m[bias], *m[scale])) return nullptr;
            return m.build(node.op, {node.input(0), m[scale], m[bias]}, node.attributes);
          }};
}

Rule rms_norm() {
  const Pattern x;
  const Pattern scale = Pattern::constant();
  const RootMeanSquare norm(x);
  return {
      norm.quotient * scale, [=](const Match& m) -> Edge* {
        const auto axis = first_reduced_axis(m.node(norm.mean));
        if (m.opset() < 23 || !is_float32(*m[x]) || !axis || !spans_from(*m[scale], *m[x], *axis))
          return nullptr;
        return m.build("RMSNormalization", {m[x], m[scale]}, norm.attributes(m, *axis));
      }};
}

Rule bare_rms_norm() {
  const Pattern x;
  const RootMeanSquare norm(x);
  return {norm.quotient, [=](const Match& m) -> Edge* {
            const auto axis = first_reduced_axis(m.node(norm.mean));
            if (!is_float32(*m[x]) || !axis) return nullptr;
            const auto shape =
                to_numbers({m[x]->type.shape->begin() + *axis, m[x]->type.shape->end()});
            if (!shape) return nullptr;
            Tensor ones = uninitialized(DType::Float32, *shape);
            std::ranges::fill(ones.as<float>(), 1);
            return m.build("RMSNormalization", {m[x], m.constant(ones, "scale")},
                           norm.attributes(m, *axis));
          }};
}

/// As JAX and TensorFlow export it.
Rule softmax(bool takes_logarithm) {
  const Pattern x;
  const Pattern largest("ReduceMax", {x});
  const Pattern shifted = x - largest;
  const Pattern powers("Exp", {shifted});
  const Pattern total("ReduceSum", {powers});
  return {takes_logarithm ? shifted - Pattern("Log", {total}) : powers / total,
          [=](const Match& m) -> Edge* {
            const Ints axes = kept_axes(m.node(largest));
            if (!kFloats.contains(m[x]->type.dtype) || axes.size() != 1 ||
                axes != kept_axes(m.node(total)) ||
                (m.opset() < 13 && axes[0] != rank_of(*m[x]) - 1))
              return nullptr;
            return m.build(takes_logarithm ? "LogSoftmax" : "Softmax", {m[x]}, {{"axis", axes[0]}});
          }};
}

Rules make_rules() {
  using namespace std::numbers;
  const Pattern x;
  const Pattern erf("Erf", {(x / near(sqrt2)) | (x * near(1 / sqrt2))});
  const Pattern cube = Pattern("Pow", {x, near(3)}) | (x * x * x);
  const Pattern tanh("Tanh", {(x + cube * near(0.044715)) * near(sqrt2 * inv_sqrtpi)});
  const Pattern relu6("Clip", {x + near(3), near(0), near(6)});
  const Pattern hard_sigmoid("HardSigmoid", {x});
  return {
      activation(half_of(x, erf + near(1)), x, "Gelu", 20),
      activation(half_of(x, tanh + near(1)), x, "Gelu", 20, {{"approximate", "tanh"}}),
      activation(x * Pattern("Sigmoid", {x}), x, "Swish", 24),
      activation(x * Pattern("Tanh", {Pattern("Softplus", {x})}), x, "Mish", 18),
      activation(x * relu6 / near(6), x, "HardSwish", 14),
      activation(relu6 / near(6), x, "HardSigmoid", 7, {{"alpha", 1.0F / 6}, {"beta", 0.5F}}),
      {x * hard_sigmoid,
       [=](const Match& m) {
         const Node& gate = m.node(hard_sigmoid);
         const bool fits = m.opset() >= 14 && gate.real("alpha", 0) == 1.0F / 6 &&
                           gate.real("beta", 0.5F) == 0.5F;
         return fits ? m.build("HardSwish", {m[x]}) : nullptr;
       }},
      layer_norm(),
      layer_norm_bias(),
      rms_norm(),
      softmax(/*takes_logarithm=*/false),
      softmax(/*takes_logarithm=*/true),
  };
}

}  // namespace

const Rules& bare_norm_rules() {
  static const Rules rules = {bare_rms_norm()};
  return rules;
}

const Rules& compound_rules() {
  static const Rules rules = make_rules();
  return rules;
}

}  // namespace onnxkit
