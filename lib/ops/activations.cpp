#include <numbers>

#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

/// NaN passes through, and `high` wins if the bounds cross.
template <class T>
T limit(T x, T low, T high) {
  return std::min(std::max(x, low), high);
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

void infer_clip(Inference& in) {
  in.expect_same_type();
  infer_same_shape(in);
  for (const size_t bound : {1, 2}) {
    require(!in.has(bound) || !differ(product(in.shape(bound)), 1), "its bounds must be scalars");
  }
}

void evaluate_clip(const Call& call) {
  dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    const auto bound = [&](size_t input, std::string_view attribute, T fallback) {
      if (call.has(input)) return to_scalar<T>(call.in(input));
      if (!call.node.attributes.has(attribute)) return fallback;
      return to_scalar<T>(scalar_of(call.node.real(attribute, 0)));
    };
    const T low = bound(1, "min", Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
    const T high = bound(2, "max", Limits::has_infinity ? Limits::infinity() : Limits::max());
    std::ranges::transform(call.in(0).as<T>(), call.out().as<T>().begin(),
                           [=](T x) { return limit(x, low, high); });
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
      {.name = "Clip",
       .inputs = {1, 3},
       .types = kNumbers,
       .traits = Widens | Elementwise,
       .infer = infer_clip,
       .evaluate = evaluate_clip},
  };
}

}  // namespace onnxkit
