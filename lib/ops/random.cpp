// A node with a seed draws the same series in every process, and so does a model without any.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "core/cast.hpp"
#include "kernels/doubles.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/run_state.hpp"

namespace onnxkit {
namespace {

/// The standard fixes the engine's numbers but not its distributions', so those are here.
class Noise {
 public:
  explicit Noise(const Call& call) : engine_(engine_for(call.node, call.context.state)) {}

  /// In [0, 1), on a grid that float32 holds exactly.
  double uniform() { return fraction(24); }

  /// By Box and Muller's transform.
  void fill_with_normals(std::span<double> values) {
    std::array<double, 256> radii;
    for (; !values.empty(); values = values.subspan(std::min(values.size(), radii.size()))) {
      const auto count = static_cast<int64_t>(std::min(values.size(), radii.size()));
      for (int64_t i = 0; i < count; ++i) {
        radii[i] = 1 - fraction(53);
        values[i] = 2 * std::numbers::pi * uniform();
      }
      apply_to_doubles(DoubleFunction::Log, radii.data(), radii.data(), count);
      apply_to_doubles(DoubleFunction::Cos, values.data(), values.data(), count);
      for (int64_t i = 0; i < count; ++i) values[i] *= std::sqrt(-2 * radii[i]);
    }
  }

 private:
  double fraction(int bits) {
    return static_cast<double>(static_cast<int64_t>(engine_() >> (64 - bits))) /
           static_cast<double>(int64_t{1} << bits);
  }

  static std::mt19937_64 engine_for(const Node& node, RunState* state) {
    const bool counts = state != nullptr && !state->same_noise;
    const bool seeded = node.attributes.has("seed");
    std::uint64_t seed = 0;
    if (seeded)
      seed = node.op == "Dropout" ? node.integer("seed")
                                  : std::bit_cast<std::uint32_t>(node.real("seed", 0));
    const std::uint64_t draw = counts ? state->random->next_draw(seeded ? &node : nullptr) : 0;
    std::seed_seq words{std::uint64_t{seeded}, seed, seed >> 32, draw, draw >> 32};
    return std::mt19937_64(words);
  }

  std::mt19937_64 engine_;
};

void infer_type(Inference& in, DType fallback) {
  in.set_dtype(
      0, in.node.attributes.has("dtype") ? dtype_from_onnx(in.node.integer("dtype")) : fallback);
}

void infer_like(Inference& in) {
  infer_type(in, in.has(0) ? in.dtype(0) : DType::Float32);
  in.set_shape(0, in.has(0) ? in.shape(0) : to_dims(in.node.attributes.get<Ints>("shape")));
}

void fill(const Call& call, FunctionRef<double(Noise&, int64_t)> draw) {
  Noise noise(call);
  Tensor values = uninitialized(DType::Float64, call.out().shape());
  int64_t i = 0;
  for (double& value : values.as<double>()) value = draw(noise, i++);
  cast_into(values, call.out());
}

void evaluate_uniform(const Call& call) {
  fill(call, [low = double{call.node.real("low", 0)}, high = call.node.real("high", 1)](
                 Noise& noise, int64_t) { return low + (high - low) * noise.uniform(); });
}

void evaluate_normal(const Call& call) {
  const double mean = call.node.real("mean", 0);
  const double scale = call.node.real("scale", 1);
  Tensor values = uninitialized(DType::Float64, call.out().shape());
  Noise(call).fill_with_normals(values.as<double>());
  for (double& value : values.as<double>()) value = mean + scale * value;
  cast_into(values, call.out());
}

void evaluate_bernoulli(const Call& call) {
  fill(call, [chances = to_vector<double>(call.in(0))](Noise& noise, int64_t i) {
    return noise.uniform() < chances[i] ? 1 : 0;
  });
}

void infer_multinomial(Inference& in) {
  infer_type(in, DType::Int32);
  in.expect_shape(0, unknown_dims(2));
  in.set_shape(0, {in.shape(0)[0], in.node.integer("sample_size", 1)});
}

void evaluate_multinomial(const Call& call) {
  const int64_t classes = call.in(0).shape()[1];
  require(classes > 0, "there are no classes to draw from");
  std::vector<double> sums = to_vector<double>(call.in(0));
  for (auto row = sums.begin(); row != sums.end(); row += classes) {
    std::transform_inclusive_scan(
        row, row + classes, row, std::plus{},
        [top = *std::max_element(row, row + classes)](double x) { return std::exp(x - top); });
  }
  fill(call, [&](Noise& noise, int64_t i) {
    const auto row = sums.begin() + i / call.out().shape()[1] * classes;
    return std::upper_bound(row, row + classes - 1, noise.uniform() * row[classes - 1]) - row;
  });
}

void infer_dropout(Inference& in) {
  if (in.node.opset >= 10) in.set_dtype(1, DType::Bool);
  infer_same_shape(in);
  in.set_shape(1, in.shape(0));
}

void evaluate_dropout(const Call& call) {
  double ratio = call.has(1) ? to_scalar<double>(call.in(1)) : 0.5;
  if (!call.has(2) || !to_scalar<bool>(call.in(2))) ratio = 0;
  require(ratio >= 0 && ratio < 1, "its ratio must be in [0, 1), not {}", ratio);
  Tensor kept = uninitialized(DType::Bool, call.in(0).shape());
  if (ratio == 0) {
    std::ranges::fill(kept.as<bool>(), true);
    cast_into(call.in(0), call.out());
  } else {
    fill(call, [&, x = to_vector<double>(call.in(0))](Noise& noise, int64_t i) {
      kept.as<bool>()[i] = noise.uniform() >= ratio;
      return kept.as<bool>()[i] ? x[i] / (1 - ratio) : 0;
    });
  }
  if (call.wants(1)) cast_into(kept, call.out(1));
}

}  // namespace

Operators random_operators() {
  return {
      {.name = "RandomUniform",
       .inputs = {0},
       .traits = Random,
       .infer = infer_like,
       .evaluate = evaluate_uniform},
      {.name = "RandomUniformLike",
       .traits = Random,
       .infer = infer_like,
       .evaluate = evaluate_uniform},
      {.name = "RandomNormal",
       .inputs = {0},
       .traits = Random,
       .infer = infer_like,
       .evaluate = evaluate_normal},
      {.name = "RandomNormalLike",
       .traits = Random,
       .infer = infer_like,
       .evaluate = evaluate_normal},
      {.name = "Bernoulli",
       .types = kFloats,
       .traits = Random,
       .infer = infer_like,
       .evaluate = evaluate_bernoulli},
      {.name = "Multinomial",
       .types = kFloats,
       .traits = Random,
       .infer = infer_multinomial,
       .evaluate = evaluate_multinomial},
      {.name = "Dropout",
       .inputs = {1, 3},
       .outputs = {1, 2},
       .types = kFloats | kTinyFloats,
       .traits = Random,
       .infer = infer_dropout,
       .evaluate = evaluate_dropout},
  };
}

}  // namespace onnxkit
