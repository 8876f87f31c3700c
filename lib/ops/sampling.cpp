// Operators that read an image at places which another tensor gives.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/vectorised.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/window_runs.hpp"
#include "ops/choice.hpp"
#include "ops/convolution.hpp"
#include "ops/families.hpp"
#include "ops/point_samples.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

/// So many points' taps stay in the cache while the channels go by.
constexpr int64_t kPointsAtOnce = 512;

/// Interpolation at a point of an N-dimensional image.
class Sampler {
 public:
  enum class Mode : std::uint8_t { Linear, Nearest, Cubic };
  enum class Padding : std::uint8_t { Zeros, Border, Reflection };

  Mode mode = Mode::Linear;
  Padding padding = Padding::Zeros;
  bool aligns_corners = false;

  /// `coordinate(axis)` is in pixels, and the outermost axis is 0.
  template <class T, class Coordinate>
  void add_point(std::span<const int64_t> sizes, const Coordinate& coordinate,
                 PointSamples<T>& samples) const {
    using Tap = PointSamples<T>::Tap;
    if (mode == Mode::Linear && sizes.size() == 2 && add_inner_point<T>(sizes, coordinate, samples))
      return;
    int64_t count = 1;
    *samples.begin_point(1) = {0, 1};
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      std::array<Tap, 4> line;
      const int64_t length = along<T>(coordinate(axis), sizes[axis], line.data());
      // From the back, since each tap gives way to several.
      Tap* taps = samples.begin_point(count * length);
      for (int64_t i = count - 1; i >= 0; --i) {
        const Tap outer = taps[i];
        for (int64_t j = 0; j < length; ++j)
          taps[i * length + j] = {outer.source * sizes[axis] + line[j].source,
                                  outer.weight * line[j].weight};
      }
      count *= length;
    }
    samples.end_point(count);
  }

 private:
  /// The usual case: between four pixels, where no padding matters. Returns whether it is that.
  template <class T, class Coordinate>
  static bool add_inner_point(std::span<const int64_t> sizes, const Coordinate& coordinate,
                              PointSamples<T>& samples) {
    const T y = coordinate(0);
    const T x = coordinate(1);
    const auto is_inner = [](T at, int64_t size) {
      return at >= 0 && at < static_cast<T>(size - 1);
    };
    if (!is_inner(y, sizes[0]) || !is_inner(x, sizes[1])) return false;
    const auto row = static_cast<int64_t>(y);
    const auto column = static_cast<int64_t>(x);
    const T down = y - static_cast<T>(row);
    const T right = x - static_cast<T>(column);
    // A pixel without weight must not count, for it may be infinite.
    if (down == 0 || right == 0) return false;
    const int64_t corner = row * sizes[1] + column;
    auto* taps = samples.begin_point(4);
    taps[0] = {corner, (1 - down) * (1 - right)};
    taps[1] = {corner + 1, (1 - down) * right};
    taps[2] = {corner + sizes[1], down * (1 - right)};
    taps[3] = {corner + sizes[1] + 1, down * right};
    samples.end_point(4);
    return true;
  }

  double moved_inside(double x, int64_t size) const {
    if (padding == Padding::Zeros) return x;
    const double low = aligns_corners ? 0 : -0.5;
    const double span = static_cast<double>(size - 1) - 2 * low;
    if (padding == Padding::Reflection && span > 0)
      x = low + span - std::abs(std::fmod(std::abs(x - low), 2 * span) - span);
    return std::clamp<double>(x, 0, static_cast<double>(size - 1));
  }

  static double cubic_weight(double d) {
    constexpr double kA = -0.75;
    return d <= 1 ? ((kA + 2) * d - (kA + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * kA;
  }

  /// Returns the number of taps.
  template <class T>
  int64_t along(double x, int64_t size, PointSamples<T>::Tap* taps) const {
    if (mode != Mode::Cubic) x = moved_inside(x, size);
    if (mode == Mode::Nearest) x = std::nearbyint(x);
    const int reach = mode == Mode::Cubic ? 2 : 1;
    int64_t count = 0;
    for (int step = 1 - reach; step <= reach; ++step) {
      const double at = std::floor(x) + step;
      const double weight =
          mode == Mode::Cubic ? cubic_weight(std::abs(at - x)) : 1 - std::abs(at - x);
      const double source = moved_inside(at, size);
      if (weight != 0 && source >= 0 && source < static_cast<double>(size))
        taps[count++] = {static_cast<int64_t>(source), static_cast<T>(weight)};
    }
    return count;
  }
};

/// Lets the threads call `visit(samples, row, first, count)` for stretches of each row's points.
template <class T, class Visit>
void for_each_stretch(int64_t rows, int64_t points, ThreadPool& pool, const Visit& visit) {
  const int64_t stretches = ceil_div(points, kPointsAtOnce);
  pool.run(rows * stretches, [&](int64_t index) {
    thread_local PointSamples<T> samples;
    samples.clear();
    const int64_t first = index % stretches * kPointsAtOnce;
    visit(samples, index / stretches, first, std::min(kPointsAtOnce, points - first));
  });
}

Sampler grid_sampler(const Node& node) {
  const auto mode =
      choice<int>(node, "mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"});
  return {static_cast<Sampler::Mode>(mode % 3),
          choice<Sampler::Padding>(node, "padding_mode", {"zeros", "border", "reflection"}),
          node.flag("align_corners")};
}

void infer_grid_sample(Inference& in) {
  grid_sampler(in.node);
  in.expect_type(1, kFloats);
  const Dims& x = in.shape(0);
  Dims shape = unknown_dims(spatial_part(x).size() + 2);
  std::tie(shape.front(), shape.back()) = std::pair(x[0], in.rank(0) - 2);
  in.expect_shape(1, shape);
  shape = {x[0], x[1]};
  shape.insert(shape.end(), in.shape(1).begin() + 1, in.shape(1).end() - 1);
  in.set_shape(0, shape);
}

void evaluate_grid_sample(const Call& call) {
  const Sampler sampler = grid_sampler(call.node);
  const AxisSplit from = split_at(call.in(0).shape(), 1);
  const auto sizes = std::span(call.in(0).shape()).subspan(2);
  require(from.inner > 0, "an empty image cannot be sampled");
  const int64_t points = split_at(call.out().shape(), 1).inner;
  const bool in_floats =
      widened(call.in(0).dtype()) == DType::Float32 && call.in(1).dtype() != DType::Float64;
  const DType dtype = in_floats ? DType::Float32 : DType::Float64;
  const Tensor x = cast(call.in(0), dtype);
  const Tensor grid = cast(call.in(1), dtype);
  Tensor y = dtype == call.out().dtype() ? call.out() : uninitialized(dtype, call.out().shape());
  const bool rounds = call.in(1).dtype() != DType::Float64;
  dispatch_floats(dtype, [&]<class T>() {
    const auto sample = [&](PointSamples<T>& samples, int64_t image, int64_t first, int64_t count) {
      // The grid has the innermost axis first, from -1 to 1.
      const T* end = raw<T>(grid) + (image * points + first + 1) * sizes.size() - 1;
      vectorised([=, &samples] {
        for (int64_t i = 0; i < count; ++i) {
          const auto coordinate = [&](size_t axis) -> T {
            const double unit = (double{*(end + i * sizes.size() - axis)} + 1) / 2;
            const auto size = static_cast<double>(sizes[axis]);
            const double at = sampler.aligns_corners ? unit * (size - 1) : unit * size - 0.5;
            return rounds ? static_cast<float>(at) : at;
          };
          sampler.add_point<T>(sizes, coordinate, samples);
        }
      });
      samples.apply(raw<T>(x) + image * from.size * from.inner, from.inner,
                    raw<T>(y) + image * from.size * points + first, points, from.size);
    };
    for_each_stretch<T>(from.outer, points, call.context.engine.pool(), sample);
  });
  if (y.data() != call.out().data()) cast_into(y, call.out());
}

void infer_deform_conv(Inference& in) {
  in.expect_same_type();
  Dims shape = convolution_shape(in.node, in.shape(0), in.shape(1));
  in.set_shape(0, shape);
  in.expect_shape(3, {shape[1]});
  const int64_t groups = in.node.integer("offset_group", 1);
  require(groups > 0 && assume_equal(floor_mod(in.shape(0)[1], groups), 0),
          "{} channels do not form {} offset groups", in.shape(0)[1], groups);
  shape[1] = product(spatial_part(in.shape(1))) * groups;
  in.expect_shape(4, shape);
  shape[1] = shape[1] * (in.rank(0) - 2);
  in.expect_shape(2, shape);
}

/// For one image, what each tap of each channel sees at each position.
template <class T>
void deform_columns(const Call& call, const Window& window, int64_t image, T* columns) {
  const auto sizes = std::span(call.in(0).shape()).subspan(2);
  const int64_t rank = std::ssize(sizes);
  const int64_t groups = call.node.integer("offset_group", 1);
  const int64_t channels = call.in(0).shape()[1] / groups;
  const int64_t taps = window.taps();
  const int64_t positions = window.output_size();
  const auto sample = [&](PointSamples<T>& samples, int64_t row, int64_t first, int64_t count) {
    const int64_t row_in_batch = image * groups * taps + row;
    const T* offsets = raw<T>(call.in(2)) + row_in_batch * rank * positions;
    std::vector<T> point(rank);
    for (int64_t i = first; i < first + count; ++i) {
      for (int64_t axis = rank - 1, tap = row % taps, position = i; axis >= 0; --axis) {
        const WindowAxis& along = window.axes[axis];
        point[axis] = static_cast<T>(along.source(position % along.output, tap % along.kernel)) +
                      offsets[axis * positions + i];
        std::tie(tap, position) = std::pair(tap / along.kernel, position / along.output);
      }
      Sampler{}.add_point<T>(sizes, [&](size_t axis) { return point[axis]; }, samples);
    }
    const int64_t channel = row / taps * channels;
    T* y = columns + (channel * taps + row % taps) * positions + first;
    samples.apply(raw<T>(call.in(0)) + (image * groups * channels + channel) * window.input_size(),
                  window.input_size(), y, taps * positions, channels);
    for (int64_t c = 0; call.has(4) && c < channels; ++c, y += taps * positions) {
      const T* mask = raw<T>(call.in(4)) + row_in_batch * positions + first;
      for (int64_t i = 0; i < count; ++i) y[i] *= mask[i];
    }
  };
  for_each_stretch<T>(groups * taps, positions, call.context.engine.pool(), sample);
}

void evaluate_deform_conv(const Call& call) {
  const Window window = window_of(call.node, std::span(call.in(0).shape()).subspan(2),
                                  std::span(call.in(1).shape()).subspan(2));
  const AxisSplit to = split_at(call.out().shape(), 1);
  const int64_t groups = call.node.integer("group", 1);
  const int64_t filters = to.size / groups;
  const int64_t depth = call.in(1).size() / to.size;
  Tensor columns = uninitialized(call.in(0).dtype(), {groups, depth, to.inner});
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    T* y = raw<T>(call.out());
    for (int64_t plane = 0; plane < to.outer * to.size; ++plane)
      std::fill_n(y + plane * to.inner, to.inner,
                  call.has(3) ? raw<T>(call.in(3))[plane % to.size] : 0);
    for (int64_t image = 0; image < to.outer; ++image) {
      deform_columns(call, window, image, raw<T>(columns));
      for (int64_t group = 0; group < groups; ++group, y += filters * to.inner) {
        call.context.engine.multiply<T>(
            {.m = filters,
             .n = to.inner,
             .k = depth,
             .a = {raw<T>(call.in(1)) + group * filters * depth, depth},
             .b = {raw<T>(columns) + group * depth * to.inner, to.inner},
             .c = y,
             .c_row_step = to.inner,
             .accumulate = true});
      }
    }
  });
}

void infer_col2im(Inference& in) {
  in.expect_shape(0, unknown_dims(3));
  const Dims image = in.elements(1);
  const Dims block = in.elements(2);
  require(!image.empty(), "its image has no axes");
  const Dims& x = in.shape(0);
  const Dim positions = product(window_output(in.node, image, block));
  require(assume_equal(x[2], positions) && assume_equal(floor_mod(x[1], product(block)), 0),
          "the shape {} does not hold {} blocks of {}", x, positions, block);
  Dims shape = {x[0], floor_div(x[1], product(block))};
  shape.insert(shape.end(), image.begin(), image.end());
  in.set_shape(0, shape);
}

void evaluate_col2im(const Call& call) {
  const Window window = window_of(call.node, call.integers(1), call.integers(2));
  const int64_t size = window.input_size();
  std::vector<std::vector<WindowRun>> runs;
  for (int64_t tap = 0; tap < window.taps(); ++tap) runs.push_back(runs_of(window, tap));
  const int64_t stride = window.axes.back().stride;
  const int64_t positions = window.output_size();
  dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
    call.context.engine.pool().run(call.out().size() / size, [&](int64_t plane) {
      T* y = raw<T>(call.out()) + plane * size;
      std::fill_n(y, size, 0);
      vectorised([=, &runs, first = raw<T>(call.in(0)) + plane * window.taps() * positions] {
        for (size_t tap = 0; tap < runs.size(); ++tap) {
          for (const auto [position, target, count] : runs[tap]) {
            const T* x = first + tap * positions + position;
            for (int64_t i = 0; i < count; ++i) y[target + i * stride] += x[i];
          }
        }
      });
    });
  });
}

}  // namespace

Operators sampling_operators() {
  return {
      {.name = "GridSample",
       .inputs = {2},
       .types = kNumbers | kBool,
       .infer = infer_grid_sample,
       .evaluate = evaluate_grid_sample},
      {.name = "DeformConv",
       .inputs = {3, 5},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_deform_conv,
       .evaluate = evaluate_deform_conv,
       .macs =
           [](const Inference& in) {
             return product(*in.outputs[0].type.shape) * product(std::span(in.shape(1)).subspan(1));
           }},
      {.name = "Col2Im",
       .inputs = {3},
       .types = kNumbers,
       .traits = Widens,
       .infer = infer_col2im,
       .evaluate = evaluate_col2im},
  };
}

}  // namespace onnxkit
