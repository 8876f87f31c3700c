// Operators that combine the elements along axes.
#include <cmath>
#include <numeric>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

Ints reduced_axes(const Node& node, const Ints& given, int64_t rank) {
  return given.empty() && !node.flag("noop_with_empty_axes") ? all_axes(rank)
                                                             : normal_axes(given, rank);
}

template <class Sizes>
Sizes reduced_shape(const Sizes& input, const Ints& axes, bool keeps) {
  Sizes shape;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    if (!contains(axes, axis)) shape.push_back(input[axis]);
    if (contains(axes, axis) && keeps) shape.push_back(1);
  }
  return shape;
}

void infer_reduction(Inference& in) {
  const bool keeps = in.node.flag("keepdims", true);
  if (const auto given = in.integers(1, "axes")) {
    in.set_shape(0, reduced_shape(in.shape(0), reduced_axes(in.node, *given, in.rank(0)), keeps));
  } else {
    in.set_shape(
        0, unknown_dims(keeps ? in.rank(0)
                              : std::max<int64_t>(in.rank(0) - std::ssize(in.elements(1)), 0)));
  }
}

/// Floats are summed as doubles, and integers as they are.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;

/// Gives `reduce` each group of elements, side by side.
template <class Reduce>
Operator reduction(std::string_view name, Reduce reduce, TypeSet types = kNumbers) {
  const auto evaluate = [=](const Call& call) {
    const Tensor& input = call.in(0);
    Ints axes = reduced_axes(call.node, call.integers(1, "axes"), input.rank());
    std::ranges::sort(axes);
    Ints order = reduced_shape(all_axes(input.rank()), axes, false);
    order.insert(order.end(), axes.begin(), axes.end());
    const bool is_bool = input.dtype() == DType::Bool;
    const Tensor x = cast(std::ranges::is_sorted(order) ? input : transposed(input, order),
                          is_bool ? DType::UInt64 : input.dtype());
    const int64_t count = call.out().size();
    const int64_t length = x.size() / count;
    dispatch_numbers(x.dtype(), [&]<class T>() {
      std::vector<decltype(reduce(x.as<T>()))> results(count);
      for (int64_t i = 0; i < count; ++i)
        results[i] = reduce(x.as<T>().subspan(i * length, length));
      cast_into(vector_of(results), call.out());
    });
  };
  return {.name = name,
          .inputs = {1, 2},
          .types = types,
          .traits = Widens,
          .infer = infer_reduction,
          .evaluate = evaluate};
}

template <class T, class Term>
Wide<T> sum_of(std::span<const T> x, Term term) {
  Wide<T> total = 0;
  for (const Wide<T> element : x) total += term(element);
  return total;
}

constexpr auto kSum = [](auto x) { return sum_of(x, std::identity{}); };
constexpr auto kSumOfSquares = [](auto x) { return sum_of(x, [](auto v) { return v * v; }); };

template <class T, class Better>
T extreme_of(std::span<const T> x, Better better) {
  using Limits = std::numeric_limits<T>;
  T best = better(1, 0) ? Limits::lowest() : Limits::max();
  if constexpr (Limits::has_infinity) best = std::copysign(Limits::infinity(), best);
  for (const T element : x) best = better(element, best) || std::isnan(element) ? element : best;
  return best;
}

/// The extreme of nothing is the far end of the declared type, which widening hides.
template <class Better>
Operator extreme(std::string_view name, Better better) {
  Operator op = reduction(name, [=](auto x) { return extreme_of(x, better); }, kNumbers | kBool);
  op.traits = 0;
  op.evaluate = [wide = op.evaluate, largest = better(1, 0)](const Call& call) {
    const DType dtype = call.in(0).dtype();
    if (call.in(0).size() == 0 && kSigned.contains(dtype)) {
      const int64_t top = std::numeric_limits<int64_t>::max() >> (64 - bit_width(dtype));
      return broadcast_into(cast(scalar_of(largest ? -top - 1 : top), dtype), call.out());
    }
    std::vector<Value> inputs(call.inputs.begin(), call.inputs.end());
    inputs[0] = cast(call.in(0), kUnsigned.contains(dtype) ? DType::UInt64 : widened(dtype));
    wide({call.node, arguments_of(inputs), call.outputs, call.context});
  };
  return op;
}

template <class T>
double log_sum_exp(std::span<const T> x) {
  const auto largest = static_cast<double>(extreme_of(x, std::greater{}));
  if (x.empty() || !std::isfinite(largest)) return x.empty() ? -INFINITY : largest;
  double total = 0;
  for (const T element : x) total += std::exp(static_cast<double>(element) - largest);
  return largest + std::log(total);
}

template <class T>
Wide<T> mean_of(std::span<const T> x) {
  return std::is_integral_v<T> && x.empty() ? 0 : kSum(x) / static_cast<Wide<T>>(x.size());
}

void infer_arg(Inference& in) {
  in.set_dtype(0, DType::Int64);
  in.set_shape(0, reduced_shape(in.shape(0), {normal_axis(in.node.integer("axis", 0), in.rank(0))},
                                in.node.flag("keepdims", true)));
}

template <class Better>
Operator arg_extreme(std::string_view name, Better better) {
  const auto evaluate = [=](const Call& call) {
    const AxisSplit split =
        split_at(call.in(0).shape(), normal_axis(call.node.integer("axis", 0), call.in(0).rank()));
    require(split.size > 0, "an empty axis has no extreme");
    const bool takes_last = call.node.flag("select_last_index");
    dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
      const auto beats = [&](T a, T b) {
        return better(a, b) || (std::isnan(a) && !std::isnan(b));
      };
      for (int64_t group = 0; group < call.out().size(); ++group) {
        const T* x = raw<T>(call.in(0)) + split.start_of(group);
        int64_t best = 0;
        for (int64_t i = 1; i < split.size; ++i) {
          if (takes_last ? !beats(x[best * split.inner], x[i * split.inner])
                         : beats(x[i * split.inner], x[best * split.inner]))
            best = i;
        }
        raw<int64_t>(call.out())[group] = best;
      }
    });
  };
  return {
      .name = name, .types = kNumbers, .traits = Widens, .infer = infer_arg, .evaluate = evaluate};
}

template <class Combine>
Operator cumulative(std::string_view name, int neutral, Combine combine) {
  const auto evaluate = [=](const Call& call) {
    const AxisSplit split = split_at(
        call.in(0).shape(), normal_axis(to_scalar<int64_t>(call.in(1)), call.in(0).rank()));
    const bool exclusive = call.node.flag("exclusive");
    const bool reverse = call.node.flag("reverse");
    dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
      for (int64_t group = 0; group < split.outer * split.inner; ++group) {
        T total = neutral;
        for (int64_t i = 0; i < split.size; ++i) {
          const int64_t at =
              split.start_of(group) + (reverse ? split.size - 1 - i : i) * split.inner;
          const T before = std::exchange(total, combine(total, raw<T>(call.in(0))[at]));
          raw<T>(call.out())[at] = exclusive ? before : total;
        }
      }
    });
  };
  const auto infer = [](Inference& in) {
    in.expect_type(1, kIndices);
    infer_same_shape(in);
  };
  return {.name = name,
          .inputs = {2},
          .types = kNumbers,
          .traits = Widens,
          .infer = infer,
          .evaluate = evaluate};
}

void evaluate_log_cum_sum_exp(const Call& call) {
  const AxisSplit split =
      split_at(call.in(0).shape(), normal_axis(call.node.integer("axis", 0), call.in(0).rank()));
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      double total = -HUGE_VAL;
      for (int64_t i = 0, at = split.start_of(line); i < split.size; ++i, at += split.inner) {
        const double x = raw<T>(call.in(0))[at];
        // Two equal infinities have no difference.
        const double gap = total == x ? 0 : std::abs(total - x);
        total = std::max(total, x) + std::log1p(std::exp(-gap));
        raw<T>(call.out())[at] = static_cast<T>(total);
      }
    }
  });
}

/// Exporters count a tensor's elements as the product of its shape.
Operator product_reduction() {
  Operator op = reduction("ReduceProd", []<class T>(std::span<const T> x) {
    return std::accumulate(x.begin(), x.end(), Wide<T>{1}, std::multiplies{});
  });
  op.infer = [](Inference& in) {
    infer_reduction(in);
    const auto& sizes = in.fact(0).elements;
    if (sizes && in.dtype(0) == DType::Int64 && product(*in.outputs[0].type.shape) == 1)
      in.outputs[0].elements = Dims{product(*sizes)};
  };
  return op;
}

}  // namespace

Operators reduction_operators() {
  return {
      reduction("ReduceSum", kSum),
      reduction("ReduceSumSquare", kSumOfSquares),
      reduction("ReduceMean", [](auto x) { return mean_of(x); }),
      reduction("ReduceL1",
                [](auto x) { return sum_of(x, [](auto v) { return v > 0 ? v : 0 - v; }); }),
      reduction("ReduceL2",
                [](auto x) { return std::sqrt(static_cast<double>(kSumOfSquares(x))); }),
      reduction("ReduceLogSum", [](auto x) { return std::log(static_cast<double>(kSum(x))); }),
      reduction("ReduceLogSumExp", [](auto x) { return log_sum_exp(x); }),
      product_reduction(),
      extreme("ReduceMax", std::greater{}),
      extreme("ReduceMin", std::less{}),
      arg_extreme("ArgMax", std::greater{}),
      arg_extreme("ArgMin", std::less{}),
      cumulative("CumSum", 0, std::plus{}),
      cumulative("CumProd", 1, std::multiplies{}),
      {.name = "LogCumSumExp",
       .types = kFloats,
       .traits = Widens,
       .infer =
           [](Inference& in) {
             infer_same_shape(in);
             normal_axis(in.node.integer("axis", 0), in.rank(0));
           },
       .evaluate = evaluate_log_cum_sum_exp},
  };
}

}  // namespace onnxkit
