// Operators on boxes.
#include <cmath>

#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

struct Box {
  std::array<float, 2> low, high;

  Box(const float* numbers, bool centred) {
    for (size_t i = 0; i < 2; ++i) {
      low[i] = centred ? numbers[i] - numbers[i + 2] / 2 : std::min(numbers[i], numbers[i + 2]);
      high[i] = centred ? numbers[i] + numbers[i + 2] / 2 : std::max(numbers[i], numbers[i + 2]);
    }
  }
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  float overlap(const Box& other) const {
    const auto shared = [&](size_t i) {
      return std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0F);
    };
    const float both = shared(0) * shared(1);
    return both > 0 ? both / (area() + other.area() - both) : 0;
  }
};

void infer_suppression(Inference& in) {
  in.set_dtype(0, DType::Int64);
  in.set_shape(0, {Dim::unknown(), 3});
  in.expect_same_type(0, 2);
  in.expect_shape(0, {Dim::unknown(), Dim::unknown(), 4});
  in.expect_shape(1, {in.shape(0)[0], Dim::unknown(), in.shape(0)[1]});
}

void evaluate_suppression(const Call& call) {
  const auto setting = [&](size_t input, double fallback) {
    return call.has(input) && call.in(input).size() > 0 ? to_scalar<double>(call.in(input))
                                                        : fallback;
  };
  const double most = setting(2, 0);
  const double most_overlap = setting(3, 0);
  const double least_score = setting(4, -HUGE_VAL);
  const bool centred = call.node.flag("center_point_box");
  const AxisSplit split = split_at(call.in(1).shape(), 1);
  Ints selected;
  for (int64_t row = 0; row < split.outer * split.size; ++row) {
    const float* scores = raw<float>(call.in(1)) + row * split.inner;
    Ints order = all_axes(split.inner);
    std::erase_if(order, [&](int64_t i) { return !(scores[i] > least_score); });
    std::ranges::stable_sort(order, std::greater{}, [&](int64_t i) { return scores[i]; });
    std::vector<Box> kept;
    for (auto i = order.begin(); i != order.end() && static_cast<double>(kept.size()) < most; ++i) {
      const Box box(raw<float>(call.in(0)) + 4 * (row / split.size * split.inner + *i), centred);
      if (std::ranges::any_of(
              kept, [&](const Box& better) { return box.overlap(better) > most_overlap; }))
        continue;
      kept.push_back(box);
      selected.insert(selected.end(), {row / split.size, row % split.size, *i});
    }
  }
  call.outputs[0] = tensor_of<int64_t>({std::ssize(selected) / 3, 3}, selected);
}

void infer_regions(Inference& in, int64_t numbers, const Ints& pooled) {
  in.expect_same_type(0, 2);
  in.expect_shape(0, unknown_dims(4));
  in.expect_shape(1, {Dim::unknown(), numbers});
  require(pooled.size() == 2, "it needs a pooled height and width");
  in.set_shape(0, {in.shape(1)[0], in.shape(0)[1], pooled[0], pooled[1]});
}

/// Fills the output with `cell(plane, region, row, column)`, for the plane of each region's image.
void pool_regions(const Call& call, FunctionRef<int64_t(int64_t)> image_of,
                  FunctionRef<double(const double*, int64_t, int64_t, int64_t)> cell) {
  const AxisSplit from = split_at(call.in(0).shape(), 1);
  require(from.inner > 0, "an empty image has no regions");
  const std::vector<double> x = to_vector<double>(call.in(0));
  const Shape& shape = call.out().shape();
  std::vector<double> y;
  for (int64_t region = 0; region < shape[0]; ++region) {
    const int64_t image = image_of(region);
    require(image >= 0 && image < from.outer, "the batch has no image {}", image);
    for (int64_t i = 0; i < shape[1] * shape[2] * shape[3]; ++i)
      y.push_back(cell(&x[(image * from.size + i / shape[3] / shape[2]) * from.inner], region,
                       i / shape[3] % shape[2], i % shape[3]));
  }
  cast_into(vector_of(y), call.out());
}

std::vector<double> regions_of(const Call& call) {
  std::vector<double> numbers = to_vector<double>(call.in(1));
  const double scale = call.node.real("spatial_scale", 1);
  for (const double x : numbers)
    require(std::abs(x * scale) < 1e6, "a region has the coordinate {}", x);
  return numbers;
}

/// The two pixels around each sample of one cell, along one axis. A sample outside has no weight.
struct Sample {
  std::array<int64_t, 2> pixel;
  std::array<double, 2> weight;
};

std::vector<Sample> samples_of(double start, double length, int64_t cell, int64_t ratio,
                               int64_t size) {
  const int64_t count =
      ratio > 0 ? ratio : static_cast<int64_t>(std::ceil(static_cast<float>(length)));
  std::vector<Sample> samples;
  for (int64_t i = 0; i < count; ++i) {
    const double at = start + length * (static_cast<double>(cell) + (static_cast<double>(i) + 0.5) /
                                                                        static_cast<double>(count));
    const double inside = std::clamp<double>(at, 0, static_cast<double>(size - 1));
    const auto low = static_cast<int64_t>(inside);
    const double present = at >= -1 && at <= static_cast<double>(size) ? 1 : 0;
    const double fraction = inside - static_cast<double>(low);
    samples.push_back(
        {{low, std::min(low + 1, size - 1)}, {present * (1 - fraction), present * fraction}});
  }
  return samples;
}

void evaluate_roi_align(const Call& call) {
  const Node& node = call.node;
  const bool averages = choice<int>(node, "mode", {"avg", "max"}) == 0;
  const bool half_pixel = node.opset >= 16 && choice<int>(node, "coordinate_transformation_mode",
                                                          {"half_pixel", "output_half_pixel"}) == 0;
  const double scale = node.real("spatial_scale", 1);
  const int64_t ratio = node.integer("sampling_ratio", 0);
  require(ratio <= 1 << 16, "its sampling ratio is too large");
  const std::vector<double> regions = regions_of(call);
  const Ints images = call.integers(2);
  const auto along = [&](int64_t region, int64_t axis, int64_t cell) {
    const double* ends = &regions[4 * region + 3 - axis];
    const double length = (ends[2] - ends[0]) * scale;
    return samples_of(ends[0] * scale - (half_pixel ? 0.5 : 0),
                      (half_pixel ? length : std::max(length, 1.0)) /
                          static_cast<double>(call.out().shape()[axis]),
                      cell, ratio, call.in(0).shape()[axis]);
  };
  pool_regions(
      call, [&](int64_t region) { return images[region]; },
      [&](const double* plane, int64_t region, int64_t row, int64_t column) {
        const std::vector<Sample> down = along(region, 2, row);
        const std::vector<Sample> across = along(region, 3, column);
        double sum = 0;
        double largest = -HUGE_VAL;
        for (const Sample& y : down) {
          for (const Sample& x : across) {
            for (size_t corner = 0; corner < 4; ++corner) {
              const double part =
                  y.weight[corner / 2] * x.weight[corner % 2] *
                  plane[y.pixel[corner / 2] * call.in(0).shape()[3] + x.pixel[corner % 2]];
              sum += part;
              largest = std::max(largest, part);
            }
          }
        }
        if (down.empty() || across.empty()) return 0.0;
        return averages ? sum / static_cast<double>(down.size() * across.size()) : largest;
      });
}

void evaluate_max_roi_pool(const Call& call) {
  const std::vector<double> regions = regions_of(call);
  const double scale = call.node.real("spatial_scale", 1);
  const auto range = [&](int64_t region, int64_t axis, int64_t cell) {
    const double* ends = &regions[5 * region + 4 - axis];
    const int64_t start = std::llround(ends[0] * scale);
    const int64_t length = std::max<int64_t>(std::llround(ends[2] * scale) - start + 1, 1);
    const int64_t cells = call.out().shape()[axis];
    return std::pair(
        std::max<int64_t>(start + cell * length / cells, 0),
        std::min(start + ceil_div((cell + 1) * length, cells), call.in(0).shape()[axis]));
  };
  pool_regions(
      call, [&](int64_t region) { return to_scalar<int64_t>(scalar_of(regions[5 * region])); },
      [&](const double* plane, int64_t region, int64_t row, int64_t column) {
        const auto [top, bottom] = range(region, 2, row);
        const auto [left, right] = range(region, 3, column);
        double largest = top < bottom && left < right ? -HUGE_VAL : 0;
        for (int64_t y = top; y < bottom; ++y) {
          for (int64_t x = left; x < right; ++x)
            largest = std::max(largest, plane[y * call.in(0).shape()[3] + x]);
        }
        return largest;
      });
}

}  // namespace

Operators detection_operators() {
  return {
      {.name = "NonMaxSuppression",
       .inputs = {2, 5},
       .types = {DType::Float32},
       .infer = infer_suppression,
       .evaluate = evaluate_suppression},
      {.name = "RoiAlign",
       .inputs = {3},
       .types = kFloats,
       .infer =
           [](Inference& in) {
             infer_regions(
                 in, 4, {in.node.integer("output_height", 1), in.node.integer("output_width", 1)});
             in.expect_shape(2, {in.shape(1)[0]});
           },
       .evaluate = evaluate_roi_align},
      {.name = "MaxRoiPool",
       .inputs = {2},
       .types = kFloats,
       .infer = [](Inference& in) { infer_regions(in, 5, in.node.integers("pooled_shape")); },
       .evaluate = evaluate_max_roi_pool},
  };
}

}  // namespace onnxkit
