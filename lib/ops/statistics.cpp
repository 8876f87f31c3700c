// Normalising by the statistics of channels.
#include <cmath>

#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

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

/// The shape that has one position for each mean.
template <class Sizes>
Sizes shape_of_means(const Node& node, Sizes shape) {
  const Ints axes = node.integers("axes", {0, 2, 3});
  const int64_t rank = std::ssize(shape);
  for (const int64_t axis : axes.empty() ? all_axes(rank) : normal_axes(axes, rank))
    shape[axis] = 1;
  return shape;
}

void infer_mean_variance_norm(Inference& in) {
  infer_same_shape(in);
  shape_of_means(in.node, in.shape(0));
}

/// ONNX's own definition squares the elements in their type, which 16 bits cannot hold.
void evaluate_mean_variance_norm(const Call& call) {
  const double epsilon = call.node.real("epsilon", 1e-9F);
  const Shape& shape = call.in(0).shape();
  const Shape means = shape_of_means(call.node, shape);
  const Walker walker(shape, {dense_strides(shape), broadcast_strides(means, shape)});
  Moments m{Numbers(element_count(means)), Numbers(element_count(means))};
  const double count = static_cast<double>(walker.size()) / static_cast<double>(m.mean.size());
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    const T* x = raw<T>(call.in(0));
    const auto for_each = [&](const auto& visit) {
      walker.walk([&](const Walker::Run& run) {
        for (int64_t i = 0; i < run.length; ++i) visit(run.at(0, i), run.at(1, i));
      });
    };
    for_each([&](int64_t i, int64_t k) { m.mean[k] += x[i]; });
    for (double& mean : m.mean) mean /= count;
    for_each([&](int64_t i, int64_t k) { m.variance[k] += std::pow(x[i] - m.mean[k], 2) / count; });
    for_each([&](int64_t i, int64_t k) {
      raw<T>(call.out())[i] = (x[i] - m.mean[k]) / (std::sqrt(m.variance[k]) + epsilon);
    });
  });
}

void evaluate_lp_norm(const Call& call) {
  const AxisSplit split =
      split_at(call.in(0).shape(), normal_axis(call.node.integer("axis", -1), call.in(0).rank()));
  const int64_t p = call.node.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const T* x = raw<T>(call.in(0)) + split.start_of(line);
      double norm = 0;
      for (int64_t i = 0; i < split.size; ++i)
        norm += std::pow(std::abs(double{x[i * split.inner]}), p);
      if (p == 2) norm = std::sqrt(norm);
      for (int64_t i = 0; i < split.size; ++i)
        raw<T>(call.out())[split.start_of(line) + i * split.inner] =
            norm == 0 ? 0 : x[i * split.inner] / norm;
    }
  });
}

void evaluate_lrn(const Call& call) {
  const int64_t size = call.node.integer("size");
  require(size > 0 && call.in(0).rank() >= 2, "it needs a positive size, and a channel axis");
  const AxisSplit split = split_at(call.in(0).shape(), 1);
  const double alpha = call.node.real("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = call.node.real("beta", 0.75F);
  const double bias = call.node.real("bias", 1);
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const T* x = raw<T>(call.in(0)) + split.start_of(line);
      for (int64_t c = 0; c < split.size; ++c) {
        double squares = 0;
        for (int64_t i = std::max<int64_t>(c - (size - 1) / 2, 0);
             i <= std::min(c + size / 2, split.size - 1); ++i)
          squares += x[i * split.inner] * x[i * split.inner];
        raw<T>(call.out())[split.start_of(line) + c * split.inner] =
            x[c * split.inner] / std::pow(bias + alpha * squares, beta);
      }
    }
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
