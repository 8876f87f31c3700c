#include "ops/normalisation.hpp"

#include "core/vectorised.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

int64_t softmax_axis(const Node& node, int64_t rank) {
  return normal_axis(node.integer("axis", node.opset < 13 ? 1 : -1), rank);
}

}  // namespace

AxisSplit softmax_groups(const Node& node, const Shape& shape) {
  const int64_t axis = softmax_axis(node, std::ssize(shape));
  // Before opset 13 the axis stood for itself and all that follow.
  return split_at(shape, axis, node.opset < 13 ? std::ssize(shape) : axis + 1);
}

namespace {

void infer_softmax(Inference& in) {
  softmax_axis(in.node, in.rank(0));
  infer_same_shape(in);
}

/// Its offset from `x`, where a group starts. No element is larger than a NaN, nor a NaN than any.
template <class T>
int64_t first_largest(const T* x, const AxisSplit& split) {
  int64_t top = 0;
  if (split.inner > 1) {
    for (int64_t i = 0; i < split.size * split.inner; i += split.inner)
      top = x[i] > x[top] ? i : top;
  } else if (split.size > 0 && !std::isnan(x[0])) {
    vectorised([&top, x, size = split.size] {
      const T largest = fold_in_lanes(
          size, x[0], [=](int64_t i) { return x[i]; }, [](T a, T b) { return b > a ? b : a; });
      top = std::find(x, x + size, largest) - x;
    });
  }
  return top;
}

void evaluate_hardmax(const Call& call) {
  if (call.out().size() == 0) return;
  const AxisSplit split = softmax_groups(call.node, call.in(0).shape());
  const int64_t block = split.size * split.inner;
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    call.context.engine.pool().split(split.outer, block, [&](int64_t first, int64_t last) {
      T* y = raw<T>(call.out());
      std::fill(y + first * block, y + last * block, T{0});
      for (int64_t group = first * split.inner; group < last * split.inner; ++group) {
        const int64_t start = split.start_of(group);
        y[start + first_largest(raw<T>(call.in(0)) + start, split)] = 1;
      }
    });
  });
}

/// `finish` gets each element less its group's largest, and the sum of the exponentials of all but
/// the first of the largest, whose 1 would swallow a small rest.
template <class Finish>
Operator softmax_like(std::string_view name, Finish finish) {
  const auto evaluate = [=](const Call& call) {
    const AxisSplit split = softmax_groups(call.node, call.in(0).shape());
    dispatch_floats(call.in(0).dtype(), [&]<class T>() {
      for (int64_t group = 0; group < split.outer * split.inner; ++group) {
        const T* x = raw<T>(call.in(0)) + split.start_of(group);
        T* y = raw<T>(call.out()) + split.start_of(group);
        const int64_t end = split.size * split.inner;
        const int64_t top = first_largest(x, split);
        double rest = 0;
        for (int64_t i = 0; i < end; i += split.inner)
          rest += std::exp(x[i] - x[top]) - (i == top ? 1 : 0);
        for (int64_t i = 0; i < end; i += split.inner) y[i] = finish(x[i] - x[top], rest);
      }
    });
  };
  return {.name = name,
          .types = kFloats,
          .traits = Widens,
          .infer = infer_softmax,
          .evaluate = evaluate};
}

void infer_layer_norm(Inference& in) {
  if (in.node.op == "RMSNormalization") {
    in.expect_type(1, kFloats);
    in.set_dtype(0, in.dtype(1));
  } else {
    in.expect_same_type();
  }
  // Some exporters write 0, for no other type than the input's.
  const int64_t stated = in.node.integer("stash_type", 1);
  const DType stash = stated == 0 ? in.dtype(0) : dtype_from_onnx(stated);
  require(stated == 0 || kFloats.contains(stash), "its stash_type cannot be {}", stash);
  in.set_dtype(1, stash);
  in.set_dtype(2, stash);
  infer_same_shape(in);
  Dims reduced = in.shape(0);
  std::fill(reduced.begin() + normal_axis(in.node.integer("axis", -1), in.rank(0)), reduced.end(),
            1);
  in.set_shape(1, reduced);
  in.set_shape(2, reduced);
  for (const size_t i : {1, 2}) {
    if (!in.has(i)) continue;
    require(std::ranges::equal(broadcast(in.shape(0), in.shape(i)), in.shape(0), assume_equal),
            "{} does not broadcast to {}", in.shape(i), in.shape(0));
  }
}

void evaluate_layer_norm(const Call& call) {
  const Shape& shape = call.in(0).shape();
  const int64_t rank = call.in(0).rank();
  const AxisSplit split = split_at(shape, normal_axis(call.node.integer("axis", -1), rank), rank);
  const double epsilon = call.node.real("epsilon", 1e-5F);
  std::vector<double> means(split.outer);
  std::vector<double> inverse_deviations(split.outer);
  const bool centres = call.node.op == "LayerNormalization";
  const Tensor input = cast(call.in(0), call.out().dtype());
  dispatch_floats(input.dtype(), [&]<class T>() {
    T* y = call.out().as<T>().data();
    for (int64_t row = 0; row < split.outer; ++row) {
      const auto x = input.as<T>().subspan(row * split.size, split.size);
      double sum = 0;
      for (const T element : x) sum += element;
      const double mean = means[row] = centres ? sum / split.size : 0;
      double squares = 0;
      for (const T element : x) squares += (element - mean) * (element - mean);
      const double inverse = inverse_deviations[row] =
          1 / std::sqrt(squares / split.size + epsilon);
      std::ranges::transform(x, y + row * split.size,
                             [=](T element) { return (element - mean) * inverse; });
    }
    const Tensor bias = call.has(2) ? call.in(2) : scalar_of(T{});
    const T* scales = call.in(1).as<T>().data();
    const T* biases = bias.as<T>().data();
    const Walker walker(shape, {dense_strides(shape), broadcast_strides(call.in(1).shape(), shape),
                                broadcast_strides(bias.shape(), shape)});
    walker.walk([&](const Walker::Run& run) {
      for (int64_t i = 0; i < run.length; ++i) {
        y[run.at(0, i)] = y[run.at(0, i)] * scales[run.at(1, i)] + biases[run.at(2, i)];
      }
    });
  });
  if (call.wants(1)) cast_into(vector_of(means), call.out(1));
  if (call.wants(2)) cast_into(vector_of(inverse_deviations), call.out(2));
}

}  // namespace

Operators normalisation_operators() {
  return {
      softmax_like("Softmax", [](auto x, double rest) { return std::exp(x) / (1 + rest); }),
      softmax_like("LogSoftmax", [](auto x, double rest) { return x - std::log1p(rest); }),
      {.name = "Hardmax",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_softmax,
       .evaluate = evaluate_hardmax},
      {.name = "RMSNormalization",
       .inputs = {2},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_layer_norm,
       .evaluate = evaluate_layer_norm},
      {.name = "LayerNormalization",
       .inputs = {2, 3},
       .outputs = {1, 3},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_layer_norm,
       .evaluate = evaluate_layer_norm},
  };
}

}  // namespace onnxkit
