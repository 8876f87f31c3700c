#include <cmath>

#include "kernels/scratch.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/copies.hpp"
#include "ops/families.hpp"
#include "ops/interpolation.hpp"
#include "ops/nearest.hpp"

namespace onnxkit {
namespace {

constexpr size_t kRoi = 1;
constexpr size_t kSizes = 3;
size_t scales_input(const Node& node) { return is_legacy_resize(node) ? 1 : 2; }

/// Upsample once had its scales as an attribute.
std::optional<Tensor> stated_scales(const Node& node) {
  return node.attributes.has("scales")
             ? std::optional(vector_of(node.attributes.get<Floats>("scales")))
             : std::nullopt;
}

enum class AspectPolicy : std::uint8_t { Stretch, NotLarger, NotSmaller };

AspectPolicy policy_of(const Node& node) {
  return choice<AspectPolicy>(node, "keep_aspect_ratio_policy",
                              {"stretch", "not_larger", "not_smaller"});
}

Ints resized_axes(const Node& node, int64_t rank) {
  return normal_axes(node.integers("axes", all_axes(rank)), rank);
}

/// The one scale that keeps the aspect ratio.
double common_scale(AspectPolicy policy, const Shape& input, const Ints& sizes) {
  std::vector<double> scales;
  for (size_t i = 0; i < sizes.size(); ++i) {
    scales.push_back(static_cast<double>(sizes[i]) / static_cast<double>(input[i]));
  }
  return policy == AspectPolicy::NotLarger ? std::ranges::min(scales) : std::ranges::max(scales);
}

int64_t whole_size(double size) {
  require(size >= 0 && size < 0x1p62, "the size {} is out of range", size);
  return static_cast<int64_t>(size);
}

Dim scaled_size(const Dim& size, float scale) {
  require(scale > 0, "the scale {} is not positive", scale);
  if (scale == 1) return size;
  // ONNX's own shape inference multiplies in float32, in which 10 times 0.7 is 7.
  if (size.is_number()) return whole_size(static_cast<float>(size.number()) * scale);
  constexpr int64_t kDenominator = 64;
  const float numerator = scale * kDenominator;
  if (numerator != std::floor(numerator)) return Dim::unknown();
  return floor_div(size * whole_size(numerator), kDenominator);
}

Dims sizes_by_scales(Inference& in, const Dims& input) {
  in.expect_type(scales_input(in.node), {DType::Float32});
  in.expect_shape(scales_input(in.node), {std::ssize(input)});
  const auto scales =
      in.has(scales_input(in.node)) ? in.constant(scales_input(in.node)) : stated_scales(in.node);
  if (!scales) return unknown_dims(input.size());
  require(scales->size() == std::ssize(input), "it needs {} scales, but has {}", input.size(),
          scales->size());
  Dims sizes;
  for (size_t i = 0; i < input.size(); ++i)
    sizes.push_back(scaled_size(input[i], scales->as<float>()[i]));
  return sizes;
}

Dims sizes_as_given(Inference& in, const Dims& input) {
  in.expect_type(kSizes, {DType::Int64});
  in.expect_shape(kSizes, {std::ssize(input)});
  Dims sizes = in.elements(kSizes);
  const AspectPolicy policy = policy_of(in.node);
  if (policy == AspectPolicy::Stretch) return sizes;
  for (const Dim& size : input)
    require(assume_at_most(1, size), "an empty tensor has no aspect ratio");
  if (!to_numbers(input) || !to_numbers(sizes)) return unknown_dims(input.size());
  const double scale = common_scale(policy, *to_numbers(input), *to_numbers(sizes));
  for (size_t i = 0; i < input.size(); ++i) sizes[i] = whole_size(scale * input[i].number() + 0.5);
  return sizes;
}

void infer_resize(Inference& in) {
  const Interpolation interpolation(in.node);
  if (!interpolation.is_nearest()) in.expect_type(0, kNumbers);
  in.set_shape(0, unknown_dims(in.rank(0)));
  const Ints axes = resized_axes(in.node, in.rank(0));
  if (interpolation.crops()) {
    require(in.has(kRoi), "tf_crop_and_resize needs a region of interest");
    in.expect_shape(kRoi, {2 * std::ssize(axes)});
    // Asking for it keeps a plan from preparing the node before the region is known.
    in.constant(kRoi);
  }
  // Opset 11 could only leave an input out by passing an empty tensor.
  const auto is_given = [&](size_t input) {
    return in.has(input) && product(in.shape(input)) != 0;
  };
  const bool by_scales = is_given(scales_input(in.node)) || stated_scales(in.node);
  // One of the two may yet turn out to be empty.
  if (by_scales && is_given(kSizes) && in.has(scales_input(in.node)) &&
      !(in.type(scales_input(in.node)).static_shape() && in.type(kSizes).static_shape()))
    return;
  require(by_scales != is_given(kSizes), "it needs either scales or sizes");

  Dims shape = in.shape(0);
  Dims input;
  for (const int64_t axis : axes) input.push_back(shape[axis]);
  const Dims sizes = by_scales ? sizes_by_scales(in, input) : sizes_as_given(in, input);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  in.set_shape(0, shape);
}

/// The axes that change, in the order of least work.
std::vector<std::pair<int64_t, Resampling>> plan_passes(const Call& call,
                                                        const Interpolation& interpolation) {
  const Shape& from = call.in(0).shape();
  const Shape& to = call.out().shape();
  const Ints axes = resized_axes(call.node, std::ssize(from));
  const auto numbers = [&](size_t input) {
    return call.has(input) ? to_vector<double>(call.in(input)) : std::vector<double>{};
  };
  const auto stated = stated_scales(call.node);
  std::vector<double> scales =
      stated ? to_vector<double>(*stated) : numbers(scales_input(call.node));
  if (scales.empty() && policy_of(call.node) != AspectPolicy::Stretch) {
    Shape input;
    for (const int64_t axis : axes) input.push_back(from[axis]);
    scales.assign(axes.size(), common_scale(policy_of(call.node), input, call.integers(kSizes)));
  }
  const std::vector<double> roi = interpolation.crops() ? numbers(kRoi) : std::vector<double>{};

  std::vector<std::pair<int64_t, Resampling>> passes;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis axis{from[axes[i]], to[axes[i]], static_cast<double>(to[axes[i]])};
    if (!scales.empty()) axis.exact_output = scales[i] * static_cast<double>(axis.input);
    if (!roi.empty())
      std::tie(axis.roi_start, axis.roi_end) = std::pair(roi[i], roi[i + axes.size()]);
    const bool unchanged = axis.exact_output == static_cast<double>(axis.input) &&
                           axis.roi_start == 0 && axis.roi_end == 1;
    if (!unchanged) passes.emplace_back(axes[i], interpolation.along(axis));
  }
  // Inner axes vectorise worst, so they go while the tensor is smallest.
  const int direction = call.out().size() > call.in(0).size() ? -1 : 1;
  std::ranges::sort(passes, {}, [&](const auto& pass) { return direction * pass.first; });
  return passes;
}

/// Cubic interpolation overshoots, and an integer must not wrap around for it.
void round_and_saturate(std::span<double> values, DType dtype) {
  const int bits = bit_width(dtype) - (kSigned.contains(dtype) ? 1 : 0);
  const double high = std::ldexp(1.0, bits) - 1;
  const double low = kSigned.contains(dtype) ? -high - 1 : 0;
  for (double& value : values) value = std::clamp(std::nearbyint(value), low, high);
}

struct Pass {
  Resampling resampling;
  AxisSplit split;
};

/// Calls `step(pass, from, to)` for each pass. What lies between two is in working memory.
void run_passes(const std::vector<Pass>& passes, const Tensor& x, Tensor& y,
                FunctionRef<void(const Pass&, const void*, void*)> step) {
  thread_local std::array<Scratch, 2> between;
  std::vector<Tensor> strings;
  const auto memory_for = [&](size_t i) -> void* {
    if (i + 1 == passes.size()) return y.data();
    const auto& [resampling, split] = passes[i];
    const int64_t count = checked_multiply(split.outer * split.inner, resampling.size());
    if (x.dtype() == DType::String) return strings.emplace_back(DType::String, Shape{count}).data();
    const int64_t bytes = checked_multiply(count, element_size(x.dtype()));
    return between[i % 2].floats(ceil_div(bytes, sizeof(float)));
  };
  const void* from = x.data();
  for (size_t i = 0; i < passes.size(); ++i) {
    void* to = memory_for(i);
    step(passes[i], from, to);
    from = to;
  }
}

/// Whether the passes are over an image's rows and columns, and leave fewer columns.
bool narrows_planes(const std::vector<Pass>& passes) {
  if (passes.size() != 2) return false;
  const auto& [down, across] = std::tie(passes[0], passes[1]);
  const auto has_gaps = [](const Pass& pass) {
    return std::ranges::adjacent_find(pass.resampling.starts) != pass.resampling.starts.end();
  };
  return across.split.inner == 1 && down.split.inner == across.split.size && !has_gaps(down) &&
         !has_gaps(across) && across.resampling.size() < across.split.size;
}

void interpolate(const std::vector<Pass>& passes, const Tensor& x, Tensor& y, ThreadPool& pool) {
  dispatch_floats(x.dtype(), [&]<class T>() {
    if (narrows_planes(passes)) {
      return resample_planes(passes[0].resampling, passes[1].resampling, passes[0].split, raw<T>(x),
                             raw<T>(y), pool);
    }
    run_passes(passes, x, y, [&](const Pass& pass, const void* from, void* to) {
      resample(pass.resampling, pass.split, static_cast<const T*>(from), static_cast<T*>(to), pool);
    });
  });
}

/// If the passes are over an image's rows and columns, in either order.
std::optional<NearestPlanes> planes_of(const std::vector<Pass>& passes) {
  if (passes.size() != 2) return std::nullopt;
  const auto planes = [](const Pass& down, const Pass& across) {
    return NearestPlanes{.down = down.resampling,
                         .across = across.resampling,
                         .planes = down.split.outer,
                         .height = down.split.size,
                         .width = across.split.size,
                         .channels = across.split.inner};
  };
  const auto& [first, second] = std::tie(passes[0], passes[1]);
  if (first.split.inner == second.split.size * second.split.inner) return planes(first, second);
  if (second.split.inner == first.resampling.size() * first.split.inner)
    return planes(second, first);
  return std::nullopt;
}

void pick(const std::vector<Pass>& passes, const Tensor& x, Tensor& y, ThreadPool& pool) {
  if (const auto planes = planes_of(passes))
    return pick_nearest(*planes, x.dtype(), x.data(), y.data(), pool);
  run_passes(passes, x, y, [&](const Pass& pass, const void* from, void* to) {
    pick_nearest(pass.resampling, pass.split, x.dtype(), from, to, pool);
  });
}

Launch prepare_resize(const Call& call) {
  require(call.in(0).size() > 0, "an empty tensor cannot be resized to {}", call.out().shape());
  const Interpolation interpolation(call.node);
  std::vector<Pass> passes;
  Shape shape = call.in(0).shape();
  for (auto& [axis, resampling] : plan_passes(call, interpolation)) {
    const AxisSplit split = split_at(shape, axis);
    shape[axis] = resampling.size();
    passes.push_back({std::move(resampling), split});
  }
  return [call, passes, picks = interpolation.is_nearest()] {
    const Tensor& x = call.in(0);
    Tensor& y = call.out();
    if (passes.empty()) return copy_elements(x, 0, y, 0, y.size());
    if (picks) return pick(passes, x, y, call.context.engine.pool());
    const DType mixed = is_integer(x.dtype()) ? DType::Float64 : widened(x.dtype());
    if (mixed == x.dtype()) return interpolate(passes, x, y, call.context.engine.pool());
    Tensor wide = uninitialized(mixed, y.shape());
    interpolate(passes, cast(x, mixed), wide, call.context.engine.pool());
    if (is_integer(y.dtype())) round_and_saturate(wide.as<double>(), y.dtype());
    cast_into(wide, y);
  };
}

}  // namespace

Operators resize_operators() {
  return {{.name = "Resize",
           .since = 10,
           .inputs = {1, 4},
           .infer = infer_resize,
           .prepare = prepare_resize},
          {.name = "Upsample",
           .since = 7,
           .inputs = {1, 2},
           .infer = infer_resize,
           .prepare = prepare_resize}};
}

}  // namespace onnxkit
