// Normalising by the statistics of channels.
#include <cmath>

#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/folding.hpp"

namespace onnxkit {
namespace {

using Numbers = std::vector<double>;

struct Moments {
  Numbers mean, variance;
};

/// For each position of the middle axis.
Moments moments_of(const Tensor& x, AxisSplit split) {
  Moments m{Numbers(split.size), Numbers(split.size)};
  const auto count = static_cast<double>(split.outer * split.inner);
  dispatch_floats(x.dtype(), [&]<class T>() {
    const auto add = [&](Numbers& sums, const auto& term) {
      for (int64_t row = 0; row < split.outer * split.size; ++row) {
        double sum = 0;
        for (const double element : x.as<T>().subspan(row * split.inner, split.inner))
          sum += term(element - m.mean[row % split.size]);
        sums[row % split.size] += sum / count;
      }
    };
    Numbers means(split.size);
    add(means, std::identity{});
    m.mean = means;
    add(m.variance, [](double deviation) { return deviation * deviation; });
  });
  return m;
}

/// Each row of `length` takes the moments at `moment_of(row)`, and inputs 1 and 2 at
/// `scale_of(row)`.
void normalise(const Call& call, int64_t length, const Moments& m,
               FunctionRef<int64_t(int64_t)> moment_of, FunctionRef<int64_t(int64_t)> scale_of) {
  const Numbers scale = to_vector<double>(call.in(1));
  const Numbers bias = to_vector<double>(call.in(2));
  const double epsilon = call.node.real("epsilon", 1e-5F);
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    for (int64_t row = 0; row * length < call.in(0).size(); ++row) {
      const double factor = scale[scale_of(row)] / std::sqrt(m.variance[moment_of(row)] + epsilon);
      std::ranges::transform(
          call.in(0).as<T>().subspan(row * length, length), raw<T>(call.out()) + row * length,
          [factor, mean = m.mean[moment_of(row)], shift = bias[scale_of(row)]](T x) {
            return (x - mean) * factor + shift;
          });
    }
  });
}

void infer_batch_norm(Inference& in) {
  for (size_t i = 1; i < 5; ++i) {
    in.expect_type(i, kFloats);
    in.set_dtype(i, in.dtype(3));
  }
  infer_same_shape(in);
  require(in.rank(0) > 0, "it cannot normalise a scalar");
  const Dims& x = in.shape(0);
  const Dims channels =
      in.rank(0) == 1
          ? Dims{1}
          : Dims(x.begin() + 1, in.node.flag("spatial", true) ? x.begin() + 2 : x.end());
  for (size_t i = 1; i < 5; ++i) {
    in.expect_shape(i, channels);
    in.set_shape(i, channels);
  }
}

void evaluate_batch_norm(const Call& call) {
  const Tensor& x = call.in(0);
  const AxisSplit split = split_at(x.shape(), 1, std::min(x.rank(), 1 + call.in(1).rank()));
  const Moments running{to_vector<double>(call.in(3)), to_vector<double>(call.in(4))};
  const bool trains = call.node.opset < 14 ? call.wants(1) : call.node.flag("training_mode");
  const Moments used = trains ? moments_of(x, split) : running;
  const auto channel = [&](int64_t row) { return row % split.size; };
  normalise(call, split.inner, used, channel, channel);
  const double momentum = call.node.real("momentum", 0.9F);
  for (size_t i = 1; call.wants(i); ++i) {
    const auto part = i % 2 == 1 ? &Moments::mean : &Moments::variance;
    Numbers result = used.*part;
    for (int64_t c = 0; i < 3 && c < split.size; ++c)
      result[c] = (running.*part)[c] * momentum + result[c] * (1 - momentum);
    cast_into(vector_of(result), call.out(i));
  }
}

void infer_group_norm(Inference& in) {
  in.expect_same_type();
  infer_same_shape(in);
  require(in.rank(0) >= 2, "it needs batch and channel axes, but gets the shape {}", in.shape(0));
  Dim parameters = in.shape(0)[1];
  if (in.node.op == "GroupNormalization") {
    const int64_t groups = in.node.integer("num_groups");
    require(groups > 0 && assume_equal(floor_mod(parameters, groups), 0),
            "{} channels do not form {} groups", parameters, groups);
    if (in.node.opset < 21) parameters = groups;
  }
  in.expect_shape(1, {parameters});
  in.expect_shape(2, {parameters});
}

void evaluate_group_norm(const Call& call) {
  const AxisSplit split = split_at(call.in(0).shape(), 1);
  const int64_t groups = call.node.integer("num_groups", split.size);
  const int64_t members = split.size / groups;
  const int64_t per_parameter = split.size / call.in(1).size();
  normalise(
      call, split.inner, moments_of(call.in(0), {1, split.outer * groups, members * split.inner}),
      [&](int64_t row) { return row / members; },
      [&](int64_t row) { return row % split.size / per_parameter; });
}

Ints mean_axes(const Node& node, int64_t rank) {
  const Ints axes = node.integers("axes", {0, 2, 3});
  return axes.empty() ? all_axes(rank) : normal_axes(axes, rank);
}

void infer_mean_variance_norm(Inference& in) {
  infer_same_shape(in);
  mean_axes(in.node, in.rank(0));
}

/// ONNX's own definition squares the elements in their type, which 16 bits cannot hold.
void evaluate_mean_variance_norm(const Call& call) {
  const double epsilon = call.node.real("epsilon", 1e-9F);
  const Tensor& x = call.in(0);
  const Groups groups(x.shape(), mean_axes(call.node, x.rank()), call.context.engine.pool());
  const int64_t count = x.size() / groups.count();
  dispatch_floats(x.dtype(), [&]<class T>() {
    Tensor means = groups.sums(raw<T>(x), std::identity{});
    for (double& mean : means.as<double>()) mean /= static_cast<double>(count);
    const auto centred = [mean = raw<double>(means)](T v, int64_t group) {
      return v - mean[group];
    };
    const auto square = [=](T v, int64_t group) { return centred(v, group) * centred(v, group); };
    Tensor scales = groups.fold(raw<T>(x), 0.0, square, std::plus{});
    for (double& scale : scales.as<double>())
      scale = 1 / (std::sqrt(scale / static_cast<double>(count)) + epsilon);
    groups.map(raw<T>(x), raw<T>(call.out()), [=, scale = raw<double>(scales)](T v, int64_t group) {
      return centred(v, group) * scale[group];
    });
  });
}

void evaluate_lp_norm(const Call& call) {
  const Tensor& x = call.in(0);
  const Groups groups(x.shape(), {normal_axis(call.node.integer("axis", -1), x.rank())},
                      call.context.engine.pool());
  const int64_t p = call.node.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  dispatch_floats(x.dtype(), [&]<class T>() {
    Tensor norms = p == 1 ? groups.sums(raw<T>(x), [](double v) { return std::abs(v); })
                          : groups.sums(raw<T>(x), [](double v) { return v * v; });
    for (double& norm : norms.as<double>()) {
      if (p == 2) norm = std::sqrt(norm);
      // Zeros stay.
      if (norm == 0) norm = 1;
    }
    groups.map(raw<T>(x), raw<T>(call.out()),
               [norm = raw<double>(norms)](T v, int64_t group) { return v * (1 / norm[group]); });
  });
}

void evaluate_lrn(const Call& call) {
  const int64_t size = call.node.integer("size");
  require(size > 0 && call.in(0).rank() >= 2, "it needs a positive size, and a channel axis");
  const AxisSplit split = split_at(call.in(0).shape(), 1);
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    const T alpha = call.node.real("alpha", 1e-4F) / static_cast<T>(size);
    const T beta = call.node.real("beta", 0.75F);
    const T bias = call.node.real("bias", 1);
    const auto normalise = [&](int64_t plane) {
      const int64_t channel = plane % split.size;
      const int64_t length = split.inner;
      const int64_t first = -std::min(channel, (size - 1) / 2);
      const int64_t last = std::min(size / 2, split.size - 1 - channel);
      const T* x = raw<T>(call.in(0)) + plane * length;
      T* y = raw<T>(call.out()) + plane * length;
      vectorised([=] {
        std::fill_n(y, length, 0);
        for (const T* near = x + first * length; near <= x + last * length; near += length) {
          for (int64_t i = 0; i < length; ++i) y[i] += near[i] * near[i];
        }
        if (beta != T{0.75}) {
          for (int64_t i = 0; i < length; ++i) y[i] = x[i] / std::pow(bias + alpha * y[i], beta);
          return;
        }
        // Nearly every model has this power, which two roots make.
        for (int64_t i = 0; i < length; ++i) {
          const T root = std::sqrt(bias + alpha * y[i]);
          y[i] = x[i] / (root * std::sqrt(root));
        }
      });
    };
    call.context.engine.pool().split(split.outer * split.size, 8 * split.inner,
                                     [&](int64_t first, int64_t last) {
                                       for (int64_t i = first; i < last; ++i) normalise(i);
                                     });
  });
}

}  // namespace

Operators statistics_operators() {
  return {
      {.name = "BatchNormalization",
       .inputs = {5},
       .outputs = {1, 5},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_batch_norm,
       .evaluate = evaluate_batch_norm},
      {.name = "InstanceNormalization",
       .inputs = {3},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_group_norm,
       .evaluate = evaluate_group_norm},
      {.name = "GroupNormalization",
       .inputs = {3},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_group_norm,
       .evaluate = evaluate_group_norm},
      {.name = "MeanVarianceNormalization",
       .since = 9,
       .types = kFloats,
       .traits = Widens,
       .infer = infer_mean_variance_norm,
       .evaluate = evaluate_mean_variance_norm},
      {.name = "LpNormalization",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_same_shape,
       .evaluate = evaluate_lp_norm},
      {.name = "LRN",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_same_shape,
       .evaluate = evaluate_lrn},
  };
}

}  // namespace onnxkit
