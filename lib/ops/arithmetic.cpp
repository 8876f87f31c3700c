#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/integer_division.hpp"

namespace onnxkit {
namespace {

/// Div rounds towards zero, which is downwards only for natural numbers.
std::optional<Dim> divide_sizes(const Dim& a, const Dim& b) {
  return a.lowest() >= 0 && b.lowest() >= 0 ? std::optional(floor_div(a, b)) : std::nullopt;
}

void evaluate_div(const Call& call) {
  dispatch_common(call.in(0).dtype(), [&]<class T>() {
    if constexpr (std::integral<T>) {
      refuse_zero_divisors<T>(call);
      map_pairs<T, T, T>(call, [](T a, T b) { return quotient(a, b); });
    } else {
      map_pairs<T, T, T>(call, std::divides{});
    }
  });
}

template <class Base, class Exponent>
Base power(Base base, Exponent exponent) {
  if constexpr (std::is_floating_point_v<Base>) {
    return static_cast<Base>(std::pow(base, exponent));
  } else if constexpr (std::is_floating_point_v<Exponent>) {
    const double result = std::pow(static_cast<double>(base), exponent);
    require(std::abs(result) < 0x1p63, "{} to the power of {} is not an integer", base, exponent);
    return static_cast<Base>(result);
  } else {
    if (std::cmp_less(exponent, 0) && base != -1) {
      require(base != 0, "an integer is divided by zero");
      return 1 / base;
    }
    // Squaring keeps integers beyond 2^53 exact.
    Base result = 1;
    for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1, base *= base) {
      if ((bits & 1) != 0) result *= base;
    }
    return result;
  }
}

void evaluate_pow(const Call& call) {
  dispatch<float, double, int64_t>(call.in(0).dtype(), [&]<class Base>() {
    dispatch_numbers(call.in(1).dtype(), [&]<class Exponent>() {
      map_pairs<Base, Base, Exponent>(call, power<Base, Exponent>);
    });
  });
}

}  // namespace

Operators arithmetic_operators() {
  return {
      binary<kNumbers>("Add", std::plus{}, on_pair(std::plus{})),
      binary<kNumbers>("Sub", std::minus{}, on_pair(std::minus{})),
      binary<kNumbers>("Mul", std::multiplies{}, on_pair(std::multiplies{})),
      {.name = "Div",
       .inputs = {2},
       .types = kNumbers,
       .traits = Widens | Elementwise | InPlace,
       .unwidened = kCommonNarrow,
       .infer = infer_same_type_broadcast,
       .evaluate = evaluate_div,
       .on_sizes = on_pair(divide_sizes)},
      {.name = "Pow",
       .inputs = {2},
       .types = kFloats | kIndices,
       .traits = Widens | Elementwise,
       .infer =
           [](Inference& in) {
             in.expect_type(1, kNumbers);
             infer_broadcast(in);
           },
       .evaluate = evaluate_pow},
      unary<kFloats | kSigned>("Neg", std::negate{},
                               [](const Node&, const Dims& x) { return -x[0]; }),
      unary<kFloats>("Sqrt", [](auto x) { return std::sqrt(x); }),
      unary<kFloats>("Erf", [](auto x) { return std::erf(x); }),
  };
}

}  // namespace onnxkit
