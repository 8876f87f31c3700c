// Operators that combine the elements along axes.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/folding.hpp"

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

/// `reduce` gets the groups, the elements and the size of a group, and gives a tensor of any type.
template <class Reduce>
Operator reduction(std::string_view name, Reduce reduce, TypeSet types = kNumbers) {
  const auto evaluate = [=](const Call& call) {
    const Tensor& input = call.in(0);
    const Tensor x = input.dtype() == DType::Bool ? cast(input, DType::UInt8) : input;
    const Groups groups(x.shape(), reduced_axes(call.node, call.integers(1, "axes"), x.rank()),
                        call.context.engine.pool());
    dispatch_common(x.dtype(), [&]<class T>() {
      cast_into(reduce(groups, raw<T>(x), x.size() / groups.count()), call.out());
    });
  };
  return {.name = name,
          .inputs = {1, 2},
          .types = types,
          .traits = Widens,
          .unwidened = kCommonNarrow,
          .infer = infer_reduction,
          .evaluate = evaluate};
}

constexpr auto kSquare = [](auto x) { return x * x; };

template <class Term>
Operator sum_of(std::string_view name, Term term, double (*finish)(double) = nullptr) {
  return reduction(name, [=](const Groups& groups, const auto* x, int64_t) {
    if (finish == nullptr) return groups.sums(x, term);
    Tensor sums = cast(groups.sums(x, term), DType::Float64);
    for (double& sum : sums.as<double>()) sum = finish(sum);
    return sums;
  });
}

/// The extreme of nothing is the far end of the declared type, which widening hides.
template <class Pick>
Operator extreme(std::string_view name, Pick pick) {
  Operator op = reduction(
      name, [=](const Groups& groups, const auto* x, int64_t) { return groups.extremes(x, pick); },
      kNumbers | kBool);
  op.traits = 0;
  op.evaluate = [wide = op.evaluate, largest = pick(1, 0) == 1](const Call& call) {
    const DType dtype = call.in(0).dtype();
    if (call.in(0).size() == 0 && kSigned.contains(dtype)) {
      const int64_t top = std::numeric_limits<int64_t>::max() >> (64 - bit_width(dtype));
      return broadcast_into(cast(scalar_of(largest ? -top - 1 : top), dtype), call.out());
    }
    if (kCommonNarrow.contains(dtype)) return wide(call);
    std::vector<Value> inputs(call.inputs.begin(), call.inputs.end());
    inputs[0] = cast(call.in(0), kUnsigned.contains(dtype) ? DType::UInt64 : widened(dtype));
    wide({call.node, arguments_of(inputs), call.outputs, call.context});
  };
  return op;
}

constexpr auto kLogSumExp = []<class T>(const Groups& groups, const T* x, int64_t length) {
  using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;
  const Tensor largest = cast(groups.extremes(x, Larger{}), kDTypeOf<Real>);
  const Real* tops = raw<Real>(largest);
  const auto power = [=](T v, int64_t group) {
    return std::exp(static_cast<Real>(v) - tops[group]);
  };
  Tensor sums = groups.fold(x, 0.0, power, std::plus{});
  for (double& sum : sums.as<double>()) {
    const double top = length > 0 ? *tops++ : -HUGE_VAL;
    sum = std::isfinite(top) ? top + std::log(sum) : top;
  }
  return sums;
};

constexpr auto kMean = []<class T>(const Groups& groups, const T* x, int64_t length) {
  Tensor sums = groups.sums(x, std::identity{});
  if (std::is_integral_v<T> && length == 0) return sums;
  for (Wide<T>& sum : sums.as<Wide<T>>()) sum /= static_cast<Wide<T>>(length);
  return sums;
};

void infer_arg(Inference& in) {
  in.set_dtype(0, DType::Int64);
  in.set_shape(0, reduced_shape(in.shape(0), {normal_axis(in.node.integer("axis", 0), in.rank(0))},
                                in.node.flag("keepdims", true)));
}

/// For one block, where along the axis each line has its value of `wanted`.
template <class T>
void find_in_lines(AxisSplit split, bool takes_last, const T* x, const T* wanted, int64_t* places) {
  const auto is_same = [](T a, T b) { return a == b || std::isnan(a); };
  if (split.inner == 1) {
    int64_t place = takes_last ? split.size - 1 : 0;
    while (!is_same(x[place], *wanted)) place += takes_last ? -1 : 1;
    *places = place;
    return;
  }
  vectorised([=] {
    for (int64_t step = 0; step < split.size; ++step) {
      const int64_t place = takes_last ? step : split.size - 1 - step;
      const T* row = x + place * split.inner;
      for (int64_t i = 0; i < split.inner; ++i)
        places[i] = is_same(row[i], wanted[i]) ? place : places[i];
    }
  });
}

template <class Pick>
Operator arg_extreme(std::string_view name, Pick pick) {
  const auto evaluate = [=](const Call& call) {
    const Tensor& x = call.in(0);
    const int64_t axis = normal_axis(call.node.integer("axis", 0), x.rank());
    const AxisSplit split = split_at(x.shape(), axis);
    require(split.size > 0, "an empty axis has no extreme");
    const bool takes_last = call.node.flag("select_last_index");
    ThreadPool& pool = call.context.engine.pool();
    dispatch_common(x.dtype(), [&]<class T>() {
      const Tensor extremes = Groups(x.shape(), {axis}, pool).extremes(raw<T>(x), pick);
      pool.split(split.outer, split.size * split.inner, [&](int64_t first, int64_t last) {
        for (int64_t at = first * split.inner; at < last * split.inner; at += split.inner)
          find_in_lines(split, takes_last, raw<T>(x) + at * split.size, raw<T>(extremes) + at,
                        raw<int64_t>(call.out()) + at);
      });
    });
  };
  return {.name = name,
          .types = kNumbers,
          .traits = Widens,
          .unwidened = kCommonNarrow,
          .infer = infer_arg,
          .evaluate = evaluate};
}

/// `count` rows of `width`, which lie `step` apart. If it is `exclusive`, a row's own values count
/// only from the next on.
template <class T, class Combine>
void accumulate_rows(const T* x, T* y, int64_t count, int64_t width, int64_t step, bool exclusive,
                     T neutral, Combine combine) {
  for (int64_t i = 0; i < width; ++i) y[i] = exclusive ? neutral : combine(neutral, x[i]);
  const int64_t lag = exclusive ? step : 0;
  if (width == 1) {
    T total = *y;
    for (int64_t at = step; at != count * step; at += step)
      y[at] = total = combine(total, x[at - lag]);
    return;
  }
  vectorised([=] {
    for (int64_t at = step; at != count * step; at += step) {
      for (int64_t i = at; i < at + width; ++i) y[i] = combine(y[i - step], x[i - lag]);
    }
  });
}

template <class Combine>
Operator cumulative(std::string_view name, int neutral, Combine combine) {
  const auto evaluate = [=](const Call& call) {
    const AxisSplit split = split_at(
        call.in(0).shape(), normal_axis(to_scalar<int64_t>(call.in(1)), call.in(0).rank()));
    const bool exclusive = call.node.flag("exclusive");
    const bool reverse = call.node.flag("reverse");
    const int64_t block = split.size * split.inner;
    dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
      call.context.engine.pool().split(split.outer, block, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          const int64_t start = i * block + (reverse ? block - split.inner : 0);
          accumulate_rows<T>(raw<T>(call.in(0)) + start, raw<T>(call.out()) + start, split.size,
                             split.inner, reverse ? -split.inner : split.inner, exclusive, neutral,
                             combine);
        }
      });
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
  Operator op = reduction("ReduceProd", []<class T>(const Groups& groups, const T* x, int64_t) {
    return groups.fold(x, Wide<T>{1}, [](T v, int64_t) { return v; }, std::multiplies{});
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
      sum_of("ReduceSum", std::identity{}),
      sum_of("ReduceSumSquare", kSquare),
      sum_of("ReduceL1", [](auto x) { return x > 0 ? x : 0 - x; }),
      sum_of("ReduceL2", kSquare, std::sqrt),
      sum_of("ReduceLogSum", std::identity{}, std::log),
      reduction("ReduceMean", kMean),
      reduction("ReduceLogSumExp", kLogSumExp),
      product_reduction(),
      extreme("ReduceMax", Larger{}),
      extreme("ReduceMin", Smaller{}),
      arg_extreme("ArgMax", Larger{}),
      arg_extreme("ArgMin", Smaller{}),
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
