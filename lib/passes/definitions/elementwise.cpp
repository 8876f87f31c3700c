#include <limits>
#include <numbers>

#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

/// A number of the first input's type.
Term c(Translation& t, double value) { return t.number(value, t.dtype(0)); }

Term less(Term a, Term b) { return a.owner->op("Less", {a, b}); }
Term where(Term condition, Term a, Term b) { return a.owner->op("Where", {condition, a, b}); }

Term gelu(Translation& t, Term x, DType dtype) {
  const std::string form = t.node.text("approximate", "none");
  require(form == "none" || form == "tanh", "approximate must be none or tanh");
  if (t.opset() >= 20) return t.op("Gelu", {x}, {{"approximate", form}});
  const auto n = [&](double value) { return t.number(value, dtype); };
  const Term curve = form == "none"
                         ? t.op("Erf", {x / n(std::numbers::sqrt2)})
                         : t.op("Tanh", {(x + x * x * x * n(0.044715)) *
                                         n(std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  return x * (curve + n(1)) * n(0.5);
}

Term swish(Translation& t, Term x) {
  const float alpha = t.node.real("alpha", 1);
  return x * t.op("Sigmoid", {alpha == 1 ? x : x * c(t, alpha)});
}

void require_same_shapes(const Translation& t) {
  const Type& a = t.node.input(0)->type;
  const Type& b = t.node.input(1)->type;
  require(!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, std::not_fn(differ)),
          "{} and {} differ in shape", a, b);
}

Terms swi_glu(Translation& t) {
  const Term gated = swish(t, t.in(0)) * t.in(1);
  require_same_shapes(t);
  return {gated};
}

Terms ge_glu(Translation& t) {
  const DType dtype = t.dtype(0);
  const DType wide = widened(dtype);
  const Term gated = gelu(t, t.cast(t.in(0), dtype, wide), wide) * t.cast(t.in(1), dtype, wide);
  require_same_shapes(t);
  return {t.cast(gated, wide, dtype)};
}

/// Near 0, where exp(x) - 1 would cancel, this has no difference in it.
Terms expm1(Translation& t) {
  const Term x = t.in(0);
  return {t.op("Tanh", {x * c(t, 0.5)}) * (t.op("Exp", {x}) + c(t, 1))};
}

/// The quotient undoes the rounding of 1 + x.
Terms log1p(Translation& t) {
  const Term x = t.in(0);
  const Term sum = x + c(t, 1);
  const Term log = t.op("Log", {sum});
  const Term small = where(t.op("Equal", {sum, c(t, 1)}), x, log * (x / (sum - c(t, 1))));
  return {where(less(x, c(t, 1)), small, log)};
}

/// Halves go to the even side.
Terms round(Translation& t) {
  const Term below = t.op("Floor", {t.in(0)});
  const Term rest = t.in(0) - below;
  const Term is_odd = less(t.op("Floor", {below * c(t, 0.5)}), below * c(t, 0.5));
  const Term goes_up = t.op(
      "Or", {less(c(t, 0.5), rest), t.op("And", {t.op("Not", {less(rest, c(t, 0.5))}), is_odd})});
  return {where(goes_up, below + c(t, 1), below)};
}

/// Of floats, with the divisor's sign.
Terms floored_mod(Translation& t) {
  require(is_float(t.dtype(0)) && !t.node.flag("fmod"), "Mod has no equal in older operators");
  const Term rest = t.op("Mod", {t.in(0), t.in(1)}, {{"fmod", int64_t{1}}});
  return {
      where(less(t.op("Sign", {rest}) * t.op("Sign", {t.in(1)}), c(t, 0)), rest + t.in(1), rest)};
}

Terms equal(Translation& t) {
  const Term a = t.in(0);
  const Term b = t.in(1);
  require(kNumbers.contains(t.dtype(0)), "{} cannot be compared there", t.dtype(0));
  Term differs = t.op("Or", {less(a, b), less(b, a)});
  if (is_float(t.dtype(0)))
    differs = t.op("Or", {differs, t.op("Or", {t.op("IsNaN", {a}), t.op("IsNaN", {b})})});
  return {t.op("Not", {differs})};
}

Terms or_equal(Translation& t) {
  const Terms pair = {t.in(0), t.in(1)};
  return {t.op("Or",
               {t.op(t.node.op == "LessOrEqual" ? "Less" : "Greater", pair), t.op("Equal", pair)})};
}

Term extreme(Translation& t, std::string_view name, Term a, Term b) {
  if (!b) return a;
  if (is_float(t.dtype(0))) return t.op(name, {a, b});
  return where(name == "Max" ? less(a, b) : less(b, a), b, a);
}

/// Of integers, or of operands that broadcast.
Terms extreme_of_all(Translation& t) {
  require(!is_float(t.dtype(0)), "its operands must have one shape there");
  Term result = t.in(0);
  for (size_t i = 1; i < t.node.inputs().size(); ++i)
    result = extreme(t, t.node.op, result, t.in(i));
  return {result};
}

Terms sum_of_all(Translation& t) {
  Term sum = t.in(0);
  for (size_t i = 1; i < t.node.inputs().size(); ++i) sum = sum + t.in(i);
  return {t.node.op == "Mean" ? sum / c(t, static_cast<double>(t.node.inputs().size())) : sum};
}

Terms is_infinite(Translation& t) {
  const Term x = t.cast(t.in(0), t.dtype(0), widened(t.dtype(0)));
  const double largest = t.dtype(0) == DType::Float64 ? std::numeric_limits<double>::max()
                                                      : std::numeric_limits<float>::max();
  const auto bound = [&](const char* flag) {
    return t.node.flag(flag, true) ? largest : std::numeric_limits<double>::infinity();
  };
  return {t.op("Or", {less(t.number(bound("detect_positive"), widened(t.dtype(0))), x),
                      less(x, t.number(-bound("detect_negative"), widened(t.dtype(0))))})};
}

}  // namespace

Definitions elementwise_definitions() {
  using T = Translation&;
  return {
      {"CastLike",
       [](T t) -> Terms {
         Attributes attributes = t.node.attributes;
         attributes.set({"to", static_cast<int64_t>(t.dtype(1))});
         t.needs(t.node.opset);
         return {t.op("Cast", {t.in(0)}, attributes)};
       }},
      {"Celu",
       [](T t) -> Terms {
         const Term alpha = c(t, t.node.real("alpha", 1));
         return {alpha * t.op("Elu", {t.in(0) / alpha})};
       }},
      {"Clip",
       [](T t) -> Terms {
         return {extreme(t, "Min", extreme(t, "Max", t.in(0), t.optional(1)), t.optional(2))};
       }},
      {"Equal", equal},
      {"Expm1", expm1},
      {"GeGLU", ge_glu},
      {"Gelu", [](T t) -> Terms { return {gelu(t, t.in(0), t.dtype(0))}; }},
      {"GreaterOrEqual", or_equal},
      {"HardSwish",
       [](T t) -> Terms {
         return {t.in(0) * t.op("HardSigmoid", {t.in(0)}, {{"alpha", 1.F / 6}, {"beta", 0.5F}})};
       }},
      {"IsInf", is_infinite},
      {"LessOrEqual", or_equal},
      {"Log1p", log1p},
      {"Max", extreme_of_all},
      {"Mean", sum_of_all},
      {"Min", extreme_of_all},
      {"Mish",
       [](T t) -> Terms { return {t.in(0) * t.op("Tanh", {t.op("Softplus", {t.in(0)})})}; }},
      {"Mod", floored_mod},
      {"Relu", [](T t) -> Terms { return {extreme(t, "Max", t.in(0), c(t, 0))}; }},
      {"Round", round},
      {"Sum", sum_of_all},
      {"SwiGLU", swi_glu},
      {"Swish", [](T t) -> Terms { return {swish(t, t.in(0))}; }},
      {"ThresholdedRelu",
       [](T t) -> Terms {
         return {where(less(c(t, t.node.real("alpha", 1)), t.in(0)), t.in(0), c(t, 0))};
       }},
  };
}

}  // namespace onnxkit
