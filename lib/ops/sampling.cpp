// Operators that read an image at places which another tensor gives.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/choice.hpp"
#include "ops/convolution.hpp"
#include "ops/families.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

using Numbers = std::vector<double>;
struct Tap {
  int64_t source;
  double weight;
};
using Taps = std::vector<Tap>;

/// Interpolation at a point of an N-dimensional image.
class Sampler {
 public:
  enum class Mode : std::uint8_t { Linear, Nearest, Cubic };
  enum class Padding : std::uint8_t { Zeros, Border, Reflection };

  Mode mode = Mode::Linear;
  Padding padding = Padding::Zeros;
  bool aligns_corners = false;

  /// `point` is in pixels, with the outermost axis first.
  Taps taps_at(std::span<const double> point, std::span<const int64_t> sizes) const {
    Taps taps = {{0, 1}};
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Taps line = along(point[axis], sizes[axis]);
      for (const Tap& outer : std::exchange(taps, {})) {
        for (const Tap& inner : line)
          taps.push_back({outer.source * sizes[axis] + inner.source, outer.weight * inner.weight});
      }
    }
    return taps;
  }

 private:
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

  Taps along(double x, int64_t size) const {
    if (mode != Mode::Cubic) x = moved_inside(x, size);
    if (mode == Mode::Nearest) x = std::nearbyint(x);
    const int reach = mode == Mode::Cubic ? 2 : 1;
    Taps taps;
    for (int step = 1 - reach; step <= reach; ++step) {
      const double at = std::floor(x) + step;
      const double weight =
          mode == Mode::Cubic ? cubic_weight(std::abs(at - x)) : 1 - std::abs(at - x);
      const double source = moved_inside(at, size);
      if (weight != 0 && source >= 0 && source < static_cast<double>(size))
        taps.push_back({static_cast<int64_t>(source), weight});
    }
    return taps;
  }
};

double weighted_sum(const Taps& taps, const double* plane) {
  double sum = 0;
  for (const Tap& tap : taps) sum += tap.weight * plane[tap.source];
  return sum;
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
  const Numbers x = to_vector<double>(call.in(0));
  const Numbers grid = to_vector<double>(call.in(1));
  Numbers y(call.out().size());
  Numbers point(sizes.size());
  for (int64_t i = 0; i < from.outer * points; ++i) {
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      // The grid has the innermost axis first, from -1 to 1.
      const double unit = (grid[(i + 1) * sizes.size() - 1 - axis] + 1) / 2;
      const auto size = static_cast<double>(sizes[axis]);
      point[axis] = sampler.aligns_corners ? unit * (size - 1) : unit * size - 0.5;
      if (call.in(1).dtype() != DType::Float64) point[axis] = static_cast<float>(point[axis]);
    }
    const Taps taps = sampler.taps_at(point, sizes);
    for (int64_t plane = i / points * from.size, end = plane + from.size; plane < end; ++plane)
      y[plane * points + i % points] = weighted_sum(taps, &x[plane * from.inner]);
  }
  cast_into(vector_of(y), call.out());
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
Numbers deformed_columns(const Call& call, const Window& window, const Numbers& x,
                         const Numbers& offsets, const Numbers& mask, int64_t image) {
  const auto sizes = std::span(call.in(0).shape()).subspan(2);
  const int64_t rank = std::ssize(sizes);
  const int64_t channels = call.in(0).shape()[1];
  const int64_t groups = call.node.integer("offset_group", 1);
  const int64_t taps = window.taps();
  const int64_t positions = window.output_size();
  Numbers columns(channels * taps * positions);
  Numbers point(rank);
  for (int64_t i = 0; i < groups * taps * positions; ++i) {
    const int64_t row = image * groups * taps + i / positions;
    for (int64_t axis = rank - 1, tap = row % taps, position = i % positions; axis >= 0; --axis) {
      const WindowAxis& along = window.axes[axis];
      point[axis] = static_cast<double>(along.source(position % along.output, tap % along.kernel)) +
                    offsets[(row * rank + axis) * positions + i % positions];
      std::tie(tap, position) = std::pair(tap / along.kernel, position / along.output);
    }
    const Taps found = Sampler{}.taps_at(point, sizes);
    for (int64_t c = i / positions / taps * (channels / groups), end = c + channels / groups;
         c < end; ++c) {
      columns[c * taps * positions + i % (taps * positions)] =
          weighted_sum(found, x.data() + (image * channels + c) * window.input_size()) *
          (mask.empty() ? 1 : mask[row * positions + i % positions]);
    }
  }
  return columns;
}

void evaluate_deform_conv(const Call& call) {
  const Window window = window_of(call.node, std::span(call.in(0).shape()).subspan(2),
                                  std::span(call.in(1).shape()).subspan(2));
  const auto numbers = [&](size_t input) {
    return call.has(input) ? to_vector<double>(call.in(input)) : Numbers{};
  };
  const std::array inputs = {numbers(0), numbers(1), numbers(2), numbers(3), numbers(4)};
  const auto& [x, w, offsets, bias, mask] = inputs;
  const AxisSplit to = split_at(call.out().shape(), 1);
  const int64_t groups = call.node.integer("group", 1);
  const int64_t filters = to.size / groups;
  const int64_t depth = std::ssize(w) / to.size;
  Numbers y(call.out().size());
  for (int64_t i = 0; !bias.empty() && i < std::ssize(y); ++i) y[i] = bias[i / to.inner % to.size];
  for (int64_t image = 0; image < to.outer; ++image) {
    const Numbers columns = deformed_columns(call, window, x, offsets, mask, image);
    for (int64_t group = 0; group < groups; ++group) {
      call.context.engine.multiply<double>({filters,
                                            to.inner,
                                            depth,
                                            {w.data() + group * filters * depth, depth},
                                            {columns.data() + group * depth * to.inner, to.inner},
                                            &y[(image * groups + group) * filters * to.inner],
                                            to.inner,
                                            true});
    }
  }
  cast_into(vector_of(y), call.out());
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
  dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
    std::ranges::fill(call.out().as<T>(), 0);
    window.for_each_block(
        window.output_size(), [&](int64_t, int64_t count, const int64_t* targets) {
          const int64_t length = window.taps() * count;
          for (int64_t i = 0; i < call.in(0).size(); ++i) {
            if (targets[i % length] != Window::kOutside)
              raw<T>(call.out())[i / length * size + targets[i % length]] += raw<T>(call.in(0))[i];
          }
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
