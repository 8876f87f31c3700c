// Resampling and pooling of images whose channels are planes, against plain loops.
#include <cmath>

#include "kernels/pool_runs.hpp"
#include "kernels/resample.hpp"
#include "kernels/stretch_rows.hpp"
#include "support/simd.hpp"
#include "support/tensors.hpp"

namespace onnxkit::test {
namespace {

class Planes : public EachSimd {};
INSTANTIATE_TEST_SUITE_P(Simd, Planes, simd_levels());

/// Each position has up to `most` taps, so that some have fewer than their neighbours.
Resampling resampling(int64_t from, int64_t to, int64_t most) {
  Resampling result;
  for (int64_t i = 0; i < to; ++i) {
    for (int64_t tap = 0; tap <= i % most; ++tap)
      result.taps.push_back(
          {std::min(i * from / to + tap, from - 1), 0.75 - 0.5 * static_cast<double>(tap)});
    result.starts.push_back(std::ssize(result.taps));
  }
  return result;
}

Tensor resampled_plainly(const Resampling& along, AxisSplit split, const Tensor& x) {
  Tensor y(DType::Float32, {split.outer, along.size(), split.inner});
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t position = i / split.inner % along.size();
    const float* line =
        raw<float>(x) + i / split.inner / along.size() * split.size * split.inner + i % split.inner;
    double sum = 0;
    for (int64_t k = along.starts[position]; k < along.starts[position + 1]; ++k)
      sum += along.taps[k].weight * line[along.taps[k].source * split.inner];
    y.as<float>()[i] = static_cast<float>(sum);
  }
  return y;
}

TEST_P(Planes, RowsOfAnyScaleKeepAnInfinityToItsOwnTaps) {
  ThreadPool pool(2);
  for (const auto& [from, to] : {std::pair(1, 9), {5, 40}, {23, 47}, {37, 38}, {50, 21}}) {
    for (const int64_t taps : {1, 2, 4, 6}) {
      const AxisSplit split{.outer = 19, .size = from, .inner = 1};
      const Resampling along = resampling(from, to, taps);
      Tensor x = random_floats({split.outer, from});
      x.as<float>()[0] = INFINITY;
      Tensor y = random_floats({split.outer, to, 1}, 2);
      resample(along, split, raw<float>(x), raw<float>(y), pool);
      EXPECT_THAT(y, agrees_with(resampled_plainly(along, split, x), {1e-6, 1e-6}))
          << from << " to " << to << ", " << taps;
    }
  }
}

TEST_P(Planes, OnlyRowsThatGrowAreShuffled) {
  const Tensor x = random_floats({8, 40});
  Tensor y(DType::Float32, {8, 160});
  const auto shuffles = [&](int64_t size) {
    return stretch_rows(resampling(40, size, 2), {.outer = 8, .size = 40, .inner = 1},
                        raw<float>(x), raw<float>(y), ThreadPool::serial());
  };
  EXPECT_TRUE(shuffles(160));
  EXPECT_FALSE(shuffles(10));
}

TEST_P(Planes, BothAxesAtOnceEqualOneAfterTheOther) {
  ThreadPool pool(2);
  const AxisSplit split{.outer = 3, .size = 45, .inner = 100};
  const Tensor x = random_floats({3, 45, 100});
  const Resampling down = resampling(45, 19, 3);
  for (const int64_t width : {5, 61}) {
    const Resampling across = resampling(100, width, 2);
    const Tensor expected =
        resampled_plainly(across, {.outer = 3 * down.size(), .size = 100, .inner = 1},
                          resampled_plainly(down, split, x));
    Tensor y = random_floats(expected.shape(), 2);
    resample_planes(down, across, split, raw<float>(x), raw<float>(y), pool);
    EXPECT_THAT(y, agrees_with(expected, {1e-6, 1e-6})) << width;
  }
}

TEST_P(Planes, ATapReachesOnlyItsOwnWindows) {
  for (const int64_t stride : {1, 2}) {
    for (int64_t count = 1; count < 36; ++count) {
      const PoolRuns runs{.rows = 2, .x_step = 75, .y_step = 40, .count = count, .stride = stride};
      // It ends with the last tap.
      Tensor x = random_floats({runs.x_step + (count - 1) * stride + 1});
      x.as<float>().back() = NAN;
      Tensor largest = random_floats({2, 40}, 2);
      Tensor sums = largest.clone();
      Tensor expected_largest = largest.clone();
      Tensor expected_sums = largest.clone();
      for (int64_t i = 0; i < 2 * count; ++i) {
        const float tap = x.as<float>()[i / count * runs.x_step + i % count * stride];
        const int64_t at = i / count * runs.y_step + i % count;
        expected_largest.as<float>()[at] = std::max(tap, largest.as<float>()[at]);
        expected_sums.as<float>()[at] += tap;
      }
      raise_to(runs, raw<float>(x), raw<float>(largest));
      add_to(runs, raw<float>(x), raw<float>(sums));
      EXPECT_THAT(largest, agrees_with(expected_largest, {0, 0})) << count;
      EXPECT_THAT(sums, agrees_with(expected_sums, {0, 0})) << count;
    }
  }
}

}  // namespace
}  // namespace onnxkit::test
