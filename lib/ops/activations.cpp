#include <numbers>

#include "core/cast.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

/// NaN passes through, and `high` wins if the bounds cross.
template <class T>
T limit(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return high < raised ? high : raised;
}

auto hard_sigmoid(const Node& node) {
  return [alpha = node.real("alpha", 0.2F), beta = node.real("beta", 0.5F)]<class T>(T x) {
    return limit<T>(alpha * x + beta, 0, 1);
  };
}

auto gelu(const Node& node) {
  const std::string form = node.text("approximate", "none");
  require(form == "none" || form == "tanh", "approximate must be none or tanh, not '{}'", form);
  return [exact = form == "none"]<class T>(T x) -> T {
    using namespace std::numbers;
    const double wide = x;
    const double gate =
        exact ? std::erf(wide / sqrt2)
              : std::tanh(sqrt2 * inv_sqrtpi * (wide + 0.044715 * wide * wide * wide));
    return wide * (1 + gate) / 2;
  };
}

template <class Formula>
Operator with_alpha(std::string_view name, float fallback, Formula formula) {
  return unary_with<kFloats>(name, [=](const Node& node) {
    return
        [=, alpha = node.real("alpha", fallback)]<class T>(T x) -> T { return formula(x, alpha); };
  });
}

/// log(1 + exp(x)), without overflow.
template <class T>
T softplus(T x) {
  return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

auto selu(const Node& node) {
  return [alpha = node.real("alpha", 1.67326319F), gamma = node.real("gamma", 1.05070102F)](
             auto x) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); };
}

auto shrink(const Node& node) {
  return
      [bias = double{node.real("bias", 0)}, edge = double{node.real("lambd", 0.5F)}]<class T>(T x) {
        const auto wide = static_cast<double>(x);
        const double above = wide > edge ? wide - bias : 0;
        const double result = wide < -edge ? wide + bias : above;
        if constexpr (std::is_integral_v<T>) return to_scalar<T>(scalar_of(result));
        return static_cast<T>(result);
      };
}

/// Before opset 7 a list of slopes went with the channels.
template <class Sizes>
Sizes slope_shape(const Node& node, Sizes slope, int64_t rank) {
  if (node.opset < 7 && slope.size() == 1 && rank > 2) slope.resize(rank - 1, 1);
  return slope;
}

void infer_prelu(Inference& in) {
  in.expect_same_type();
  infer_same_shape(in);
  const Dims joint = broadcast(in.shape(0), slope_shape(in.node, in.shape(1), in.rank(0)));
  require(std::ranges::equal(joint, in.shape(0), assume_equal),
          "the slope {} does not broadcast to {}", in.shape(1), in.shape(0));
}

void evaluate_prelu(const Call& call) {
  std::array<Value, 2> inputs = {
      call.in(0),
      call.in(1).reshaped(slope_shape(call.node, call.in(1).shape(), call.in(0).rank()))};
  dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
    map_pairs<T, T, T>({call.node, arguments_of(inputs), call.outputs, call.context},
                       [](T x, T slope) { return x > 0 ? x : x * slope; });
  });
}

void infer_clip(Inference& in) {
  in.expect_same_type();
  infer_same_shape(in);
  for (const size_t bound : {1, 2}) {
    require(!in.has(bound) || assume_equal(product(in.shape(bound)), 1),
            "its bounds must be scalars");
  }
}

void evaluate_clip(const Call& call) {
  dispatch_common(call.in(0).dtype(), [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    const auto bound = [&](size_t input, std::string_view attribute, T fallback) {
      if (call.has(input)) return to_scalar<T>(call.in(input));
      if (!call.node.attributes.has(attribute)) return fallback;
      return to_scalar<T>(scalar_of(call.node.real(attribute, 0)));
    };
    const T low = bound(1, "min", Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
    const T high = bound(2, "max", Limits::has_infinity ? Limits::infinity() : Limits::max());
    map_elements<T, T>(call, [=](T x) { return limit(x, low, high); });
  });
}

}  // namespace

Operators activation_operators() {
  return {
      unary<kFloats | kSigned>("Relu", []<class T>(T x) { return std::max<T>(x, 0); }),
      unary<kFloats>("Sigmoid", [](auto x) { return 1 / (1 + std::exp(-x)); }),
      unary<kFloats>("Tanh", [](auto x) { return std::tanh(x); }),
      unary<kFloats>("HardSwish", []<class T>(T x) { return x * limit<T>(x / 6 + T{0.5}, 0, 1); }),
      unary_with<kFloats>("HardSigmoid", hard_sigmoid),
      unary_with<kFloats>("Gelu", gelu),
      with_alpha("Swish", 1, [](auto x, float alpha) { return x / (1 + std::exp(-alpha * x)); }),
      with_alpha("LeakyRelu", 0.01F, [](auto x, float alpha) { return x < 0 ? alpha * x : x; }),
      with_alpha("Elu", 1, [](auto x, float alpha) { return x < 0 ? alpha * std::expm1(x) : x; }),
      with_alpha("Celu", 1,
                 [](auto x, float alpha) { return x < 0 ? alpha * std::expm1(x / alpha) : x; }),
      with_alpha("ThresholdedRelu", 1, [](auto x, float alpha) { return x > alpha ? x : 0; }),
      unary<kFloats>("Softsign", [](auto x) { return x / (1 + std::abs(x)); }),
      unary<kFloats>("Softplus", [](auto x) { return softplus(x); }),
      unary<kFloats>("Mish", [](auto x) { return x * std::tanh(softplus(x)); }),
      unary_with<kFloats>("Selu", selu),
      unary_with<kNumbers>("Shrink", shrink),
      {.name = "PRelu",
       .inputs = {2},
       .types = kNumbers,
       .traits = Widens | Elementwise,
       .infer = infer_prelu,
       .evaluate = evaluate_prelu},
      {.name = "Clip",
       .inputs = {1, 3},
       .types = kNumbers,
       .traits = Widens | Elementwise,
       .unwidened = kCommonNarrow,
       .infer = infer_clip,
       .evaluate = evaluate_clip},
  };
}

}  // namespace onnxkit
