// Operators on boxes.
#include <cmath>

#include "core/cast.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"
#include "ops/point_samples.hpp"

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

/// The places of the scores above a bound, best first. Few are ever asked for, so they are found a
/// growing handful at a time.
class Candidates {
 public:
  Candidates(std::span<const float> scores, double least) : scores_(scores), least_(least) {}

  std::optional<int64_t> next() {
    if (taken_ == best_.size() && !is_whole_) find_more();
    return taken_ < best_.size() ? std::optional(best_[taken_++].index) : std::nullopt;
  }

 private:
  struct Entry {
    float score;
    int64_t index;

    bool operator<(const Entry& other) const {
      return score > other.score || (score == other.score && index < other.index);
    }
  };

  void find_more() {
    const size_t wanted = std::max<size_t>(128, 8 * taken_);
    best_.clear();
    is_whole_ = true;
    double bound = least_;
    const auto drop_the_worst = [&] {
      std::nth_element(best_.begin(), best_.begin() + wanted - 1, best_.end());
      best_.resize(wanted);
      bound = best_.back().score;
      is_whole_ = false;
    };
    for (int64_t i = 0; i < std::ssize(scores_); ++i) {
      if (!(scores_[i] > bound)) continue;
      best_.push_back({scores_[i], i});
      if (best_.size() == 2 * wanted) drop_the_worst();
    }
    if (best_.size() > wanted) drop_the_worst();
    std::sort(best_.begin(), best_.end());  // NOLINT(modernize-use-ranges): it has only <.
  }

  std::span<const float> scores_;
  double least_;
  std::vector<Entry> best_;
  size_t taken_ = 0;
  bool is_whole_ = false;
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
  std::vector<Ints> chosen(split.outer * split.size);
  const auto choose = [&](int64_t row) {
    const float* scores = raw<float>(call.in(1)) + row * split.inner;
    const float* boxes = raw<float>(call.in(0)) + 4 * (row / split.size * split.inner);
    Candidates candidates({scores, scores + split.inner}, least_score);
    std::vector<Box> kept;
    while (static_cast<double>(kept.size()) < most) {
      const auto index = candidates.next();
      if (!index) break;
      const Box box(boxes + 4 * *index, centred);
      if (std::ranges::any_of(
              kept, [&](const Box& better) { return box.overlap(better) > most_overlap; }))
        continue;
      kept.push_back(box);
      chosen[row].push_back(*index);
    }
  };
  call.context.engine.pool().split(std::ssize(chosen), split.inner,
                                   [&](int64_t first, int64_t last) {
                                     for (int64_t row = first; row < last; ++row) choose(row);
                                   });
  Ints selected;
  for (int64_t row = 0; row < std::ssize(chosen); ++row) {
    for (const int64_t index : chosen[row])
      selected.insert(selected.end(), {row / split.size, row % split.size, index});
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

/// Lets the threads call `pool(region, x, y)`, with the region's image and its part of the output.
template <class Pool>
void for_each_region(const Call& call, FunctionRef<int64_t(int64_t)> image_of, const Pool& pool) {
  const AxisSplit from = split_at(call.in(0).shape(), 1);
  const AxisSplit to = split_at(call.out().shape(), 1);
  require(from.inner > 0, "an empty image has no regions");
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    call.context.engine.pool().run(to.outer, [&](int64_t region) {
      const int64_t image = image_of(region);
      require(image >= 0 && image < from.outer, "the batch has no image {}", image);
      pool(region, raw<T>(call.in(0)) + image * from.size * from.inner,
           raw<T>(call.out()) + region * to.size * to.inner);
    });
  });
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

/// Each pixel once, with all its weights.
std::map<int64_t, double> merged(const std::vector<Sample>& samples) {
  std::map<int64_t, double> weights;
  for (const Sample& sample : samples) {
    for (const size_t i : {0, 1})
      weights[sample.pixel[i]] += sample.weight[i] / static_cast<double>(samples.size());
  }
  return weights;
}

/// A cell's taps along one axis. For a mean, those on one pixel can be joined.
std::vector<std::pair<int64_t, double>> taps_of(const std::vector<Sample>& samples, bool averages) {
  std::vector<std::pair<int64_t, double>> taps;
  if (averages) {
    std::ranges::copy(merged(samples), std::back_inserter(taps));
    return taps;
  }
  for (const Sample& sample : samples) {
    for (const size_t i : {0, 1}) taps.emplace_back(sample.pixel[i], sample.weight[i]);
  }
  return taps;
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
  const Shape& image = call.in(0).shape();
  const Shape& shape = call.out().shape();
  const int64_t cells = shape[2] * shape[3];
  const auto pool = [&]<class T>(int64_t region, const T* x, T* y) {
    thread_local PointSamples<T> samples;
    samples.clear();
    std::vector<std::vector<std::pair<int64_t, double>>> columns;
    for (int64_t i = 0; i < shape[3]; ++i)
      columns.push_back(taps_of(along(region, 3, i), averages));
    for (int64_t row = 0; row < shape[2]; ++row) {
      const auto down = taps_of(along(region, 2, row), averages);
      for (const auto& across : columns) {
        const int64_t count = std::ssize(down) * std::ssize(across);
        auto* tap = samples.begin_point(count);
        for (const auto& [line, share] : down) {
          for (const auto& [column, weight] : across)
            *tap++ = {line * image[3] + column, static_cast<T>(share * weight)};
        }
        samples.end_point(count);
      }
    }
    if (averages) return samples.apply(x, image[2] * image[3], y, cells, image[1]);
    for (int64_t channel = 0; channel < image[1]; ++channel, x += image[2] * image[3]) {
      for (int64_t cell = 0; cell < cells; ++cell, ++y) {
        *y = samples.taps_of(cell).empty() ? 0 : -HUGE_VAL;
        for (const auto& tap : samples.taps_of(cell)) *y = std::max(*y, tap.weight * x[tap.source]);
      }
    }
  };
  for_each_region(call, [&](int64_t region) { return images[region]; }, pool);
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
  const Shape& image = call.in(0).shape();
  const auto pool = [&]<class T>(int64_t region, const T* plane, T* y) {
    std::array<std::vector<std::pair<int64_t, int64_t>>, 2> ranges;
    for (const int64_t axis : {2, 3}) {
      for (int64_t cell = 0; cell < call.out().shape()[axis]; ++cell)
        ranges[axis - 2].push_back(range(region, axis, cell));
    }
    for (int64_t channel = 0; channel < image[1]; ++channel, plane += image[2] * image[3]) {
      for (const auto& [top, bottom] : ranges[0]) {
        for (const auto& [left, right] : ranges[1]) {
          T largest = top < bottom && left < right ? -HUGE_VAL : 0;
          for (int64_t row = top; row < bottom; ++row) {
            for (int64_t x = left; x < right; ++x)
              largest = std::max(largest, plane[row * image[3] + x]);
          }
          *y++ = largest;
        }
      }
    }
  };
  for_each_region(
      call, [&](int64_t region) { return to_scalar<int64_t>(scalar_of(regions[5 * region])); },
      pool);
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
       .traits = Widens,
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
       .traits = Widens,
       .infer = [](Inference& in) { infer_regions(in, 5, in.node.integers("pooled_shape")); },
       .evaluate = evaluate_max_roi_pool},
  };
}

}  // namespace onnxkit
