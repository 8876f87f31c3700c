// Elementary functions, and arithmetic beyond the four rules.
#include <cmath>
#include <numeric>

#include "core/cast.hpp"
#include "ops/choice.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/folding.hpp"
#include "ops/integer_division.hpp"

namespace onnxkit {
namespace {

template <class T>
T remainder_of(T a, T b, bool follows_dividend) {
  T rest = 0;
  if constexpr (std::is_floating_point_v<T>) {
    rest = std::fmod(a, b);
    if (rest == 0 && !follows_dividend) return std::copysign(T{0}, b);
  } else {
    rest = a - quotient(a, b) * b;
  }
  return !follows_dividend && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

void evaluate_mod(const Call& call) {
  dispatch_common(call.in(0).dtype(), [&]<class T>() {
    if constexpr (std::integral<T>) refuse_zero_divisors<T>(call);
    map_pairs<T, T, T>(
        call, [fmod = call.node.flag("fmod")](T a, T b) { return remainder_of(a, b, fmod); });
  });
}

std::optional<Dim> mod_sizes(const Node& node, const Dims& x) {
  return !node.flag("fmod") || (x[0].lowest() >= 0 && x[1].lowest() >= 0)
             ? std::optional(floor_mod(x[0], x[1]))
             : std::nullopt;
}

enum class Side : std::uint8_t { Left, Right };

void evaluate_bit_shift(const Call& call) {
  const auto side = choice<Side>(call.node, "direction", {"LEFT", "RIGHT"});
  dispatch<int64_t, std::uint64_t, std::int32_t, std::uint8_t>(call.in(0).dtype(), [&]<class T>() {
    constexpr unsigned kBits = 8 * sizeof(T);
    map_pairs<T, T, T>(call, [=](T x, T count) -> T {
      // A negative count is as one that is too large, after which only the sign is left.
      if (static_cast<std::make_unsigned_t<T>>(count) >= kBits)
        return side == Side::Right ? x >> (kBits - 1) >> 1 : 0;
      return side == Side::Left ? x << count : x >> count;
    });
  });
}

/// Folds any number of inputs, of mixed rank, with `combine`.
template <class Combine>
Operator variadic(std::string_view name, TypeSet types, Combine combine,
                  const SizeFormula& on_sizes = {}) {
  const auto evaluate = [=](const Call& call) {
    Tensor& result = call.out();
    const bool fills = call.inputs.size() > 1 &&
                       (call.in(0).size() == result.size() || call.in(1).size() == result.size());
    if (!fills) broadcast_into(call.in(0), result);
    dispatch_common(result.dtype(), [&]<class T>() {
      for (size_t i = 1; i < call.inputs.size(); ++i) {
        std::array<Value, 2> pair = {fills && i == 1 ? call.in(0) : result, call.in(i)};
        map_pairs<T, T, T>({call.node, arguments_of(pair), call.outputs, call.context}, combine);
      }
      if (name != "Mean") return;
      for (T& element : result.as<T>()) element /= static_cast<T>(call.inputs.size());
    });
  };
  return {.name = name,
          .inputs = {1, kMany},
          .types = types,
          .traits = Widens | Elementwise,
          .unwidened = kCommonNarrow,
          .infer = infer_same_type_broadcast,
          .evaluate = evaluate,
          .on_sizes = on_sizes};
}

SizeFormula fold_sizes(Dim (*combine)(const Dim&, const Dim&)) {
  return [=](const Node&, const Dims& x) {
    return std::optional(std::accumulate(x.begin() + 1, x.end(), x[0], combine));
  };
}

template <class Test>
Operator float_test(std::string_view name, Test test) {
  return {.name = name,
          .types = kFloats | kTinyFloats,
          .traits = Widens | Elementwise,
          .infer =
              [](Inference& in) {
                in.set_dtype(0, DType::Bool);
                infer_same_shape(in);
              },
          .evaluate =
              [=](const Call& call) {
                dispatch_floats(call.in(0).dtype(),
                                [&]<class T>() { map_elements<bool, T>(call, test(call.node)); });
              }};
}

auto is_infinite(const Node& node) {
  return [negative = node.flag("detect_negative", true),
          positive = node.flag("detect_positive", true)]<class T>(T x) {
    const T infinity = std::numeric_limits<T>::infinity();
    return x == (negative ? -infinity : NAN) || x == (positive ? infinity : NAN);
  };
}

}  // namespace

Operators math_operators() {
  return {
      unary<kNumbers>(
          "Abs", []<class T>(T x) -> T { return x > 0 ? x : 0 - x; },
          [](const Node&, const Dims& x) { return max(x[0], -x[0]); }),
      unary<kNumbers>("Sign",
                      []<class T>(T x) -> T {
                        return x == 0 || std::isnan(x) ? x : 2 * static_cast<T>(x > 0) - 1;
                      }),
      unary<kFloats>("Floor", [](auto x) { return std::floor(x); }),
      unary<kFloats>("Ceil", [](auto x) { return std::ceil(x); }),
      unary<kFloats>("Round", [](auto x) { return std::nearbyint(x); }),
      unary<kFloats>("Reciprocal", [](auto x) { return 1 / x; }),
      unary<kFloats>("Exp", [](auto x) { return std::exp(x); }),
      unary<kFloats>("Log", [](auto x) { return std::log(x); }),
      unary<kFloats>("Expm1", [](auto x) { return std::expm1(x); }),
      unary<kFloats>("Log1p", [](auto x) { return std::log1p(x); }),
      unary<kFloats>("Sin", [](auto x) { return std::sin(x); }),
      unary<kFloats>("Cos", [](auto x) { return std::cos(x); }),
      unary<kFloats>("Tan", [](auto x) { return std::tan(x); }),
      unary<kFloats>("Asin", [](auto x) { return std::asin(x); }),
      unary<kFloats>("Acos", [](auto x) { return std::acos(x); }),
      unary<kFloats>("Atan", [](auto x) { return std::atan(x); }),
      unary<kFloats>("Sinh", [](auto x) { return std::sinh(x); }),
      unary<kFloats>("Cosh", [](auto x) { return std::cosh(x); }),
      unary<kFloats>("Asinh", [](auto x) { return std::asinh(x); }),
      unary<kFloats>("Acosh", [](auto x) { return std::acosh(x); }),
      unary<kFloats>("Atanh", [](auto x) { return std::atanh(x); }),
      float_test("IsNaN", [](const Node&) { return [](auto x) { return std::isnan(x); }; }),
      float_test("IsInf", is_infinite),
      unary<kIntegers>("BitwiseNot", std::bit_not{}),
      binary<kIntegers>("BitwiseAnd", std::bit_and{}),
      binary<kIntegers>("BitwiseOr", std::bit_or{}),
      binary<kIntegers>("BitwiseXor", std::bit_xor{}),
      {.name = "BitShift",
       .inputs = {2},
       .types = kIntegers,
       .traits = Widens | Elementwise,
       .unwidened = kCommonNarrow,
       .infer = infer_same_type_broadcast,
       .evaluate = evaluate_bit_shift},
      {.name = "Mod",
       .inputs = {2},
       .types = kNumbers,
       .traits = Widens | Elementwise,
       .unwidened = kCommonNarrow,
       .infer = infer_same_type_broadcast,
       .evaluate = evaluate_mod,
       .on_sizes = mod_sizes},
      variadic("Sum", kFloats, std::plus{}),
      variadic("Mean", kFloats, std::plus{}),
      variadic("Max", kNumbers, Larger{},
               fold_sizes([](const Dim& a, const Dim& b) { return max(a, b); })),
      variadic("Min", kNumbers, Smaller{},
               fold_sizes([](const Dim& a, const Dim& b) { return min(a, b); })),
  };
}

}  // namespace onnxkit
