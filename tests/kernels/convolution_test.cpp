// Convolutions and pools against a plain loop, at sizes that take one band and many.
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/channelwise.hpp"
#include "kernels/transposed_convolution.hpp"
#include "support/allocations.hpp"
#include "support/plain_layer.hpp"
#include "support/simd.hpp"

namespace onnxkit::test {
namespace {

class Convolutions : public EachSimd {};
INSTANTIATE_TEST_SUITE_P(Simd, Convolutions, simd_levels());

/// Eight roundings of float32, as a share of the sum of the terms' magnitudes.
constexpr double kDirectError = 8 * 0x1p-24;

WindowAxis padded(int64_t input, int64_t kernel, int64_t stride = 1, int64_t dilation = 1) {
  const int64_t pad = (kernel - 1) * dilation / 2;
  return {.input = input,
          .kernel = kernel,
          .stride = stride,
          .dilation = dilation,
          .pad_begin = pad,
          .pad_end = pad};
}

std::vector<Panels> filters_of(const PlainLayer& plain) {
  if (plain.sizes.transposed) return {pack_transposed_filters(plain.filters)};
  return plain.packed_groups();
}

void run(const PlainLayer& plain, const ImageLayer& layer, const std::vector<Panels>& filters,
         ThreadPool& pool) {
  if (plain.sizes.transposed) return convolve_transposed(layer, filters[0], pool);
  convolve(layer, filters, pool);
}

/// Runs the layer bare on one thread, and then with an epilogue on three.
void expect_plain_results(const LayerSizes& sizes) {
  PlainLayer plain(sizes);
  ImageLayer layer = plain.layer();
  std::vector<PlainSum> sums = plain.sums();
  const std::vector<Panels> filters = filters_of(plain);
  run(plain, layer, filters, ThreadPool::serial());
  EXPECT_LE(worst_error(plain.y, sums), kDirectError);
  const Tensor bias = add_epilogue(layer, sums);
  ThreadPool pool(3);
  run(plain, layer, filters, pool);
  EXPECT_LE(worst_error(plain.y, sums), kDirectError);
}

class Dice {
 public:
  explicit Dice(unsigned seed) : generator_(seed) {}

  int64_t roll(int64_t least, int64_t most) { return least + generator_() % (most - least + 1); }

  std::vector<WindowAxis> axes(int64_t rank) {
    std::vector<WindowAxis> axes(rank);
    for (WindowAxis& axis : axes) {
      axis = {.kernel = roll(1, 3),
              .stride = roll(0, 1) == 0 ? 1 : roll(2, 7),
              .dilation = roll(0, 1) == 0 ? 1 : roll(2, 9),
              .pad_begin = roll(0, 1) * roll(0, 4),
              .pad_end = roll(0, 1) * roll(0, 4)};
      axis.input =
          std::max<int64_t>(axis.extent() - axis.pad_begin - axis.pad_end, 1) + roll(0, 16 / rank);
    }
    return axes;
  }

 private:
  std::mt19937 generator_;
};

TEST_P(Convolutions, SmallLayersOfAnyWindowEqualThePlainLoop) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool transposed = seed % 2 == 1;
    const int64_t groups = transposed ? 1 : dice.roll(1, 3);
    const int64_t rank = dice.roll(1, 4);
    expect_plain_results({.batch = dice.roll(1, 3),
                          .inputs = groups * dice.roll(1, 5),
                          .outputs = groups * dice.roll(1, rank < 3 ? 20 : 2),
                          .groups = groups,
                          .axes = dice.axes(rank),
                          .transposed = transposed});
  }
}

TEST_P(Convolutions, BandsJoinWithoutASeam) {
  struct Case {
    const char* name;
    LayerSizes sizes;
  };
  const std::vector<Case> cases = {
      {"a long sound", {.inputs = 2, .outputs = 3, .axes = {padded(20'001, 5, 2)}}},
      {"a wide dilation", {.inputs = 2, .outputs = 2, .axes = {padded(30'000, 3, 1, 12'000)}}},
      {"bands of rows", {.inputs = 3, .outputs = 2, .axes = {padded(131, 3), padded(70, 3)}}},
      {"bands within rows", {.axes = {padded(4, 3), padded(13'000, 3)}}},
      {"bands of images", {.batch = 301, .outputs = 2, .axes = {padded(6, 3), padded(5, 3)}}},
      {"a volume", {.batch = 2, .axes = {padded(5, 3, 2), padded(70, 2), padded(67, 2, 1, 2)}}},
      {"deep pixels", {.inputs = 150, .axes = {padded(33, 3, 1, 2), padded(32, 2)}}},
  };
  for (Case c : cases) {
    SCOPED_TRACE(c.name);
    expect_plain_results(c.sizes);
    c.sizes.transposed = true;
    expect_plain_results(c.sizes);
  }
  expect_plain_results(
      {.inputs = 6, .outputs = 3, .groups = 3, .axes = {padded(90, 3), padded(101, 3, 2)}});
}

TEST_P(Convolutions, AnEmptyInputLeavesTheEpilogue) {
  expect_plain_results({.outputs = 3, .axes = {{.input = 0, .pad_begin = 2}, padded(4, 3)}});
  expect_plain_results(
      {.outputs = 3, .axes = {{.input = 2, .kernel = 3}, padded(4, 3)}, .transposed = true});
  expect_plain_results({.batch = 0, .axes = {padded(4, 3)}});
}

TEST_P(Convolutions, PoolsOfUpToThreeAxesEqualThePlainLoop) {
  ThreadPool pool(2);
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t channels = dice.roll(1, 40);
    std::vector<WindowAxis> axes(dice.roll(1, 3));
    for (WindowAxis& axis : axes) axis = padded(dice.roll(3, 9), dice.roll(1, 3), dice.roll(1, 2));
    PlainLayer plain({.inputs = channels, .outputs = channels, .axes = axes});
    std::vector<PlainSum> largest(plain.y.size(), {.value = -HUGE_VAL});
    std::vector<PlainSum> means(plain.y.size(), {.size = 1});
    std::vector<double> counts(plain.window.output_size());
    for_each_tap(plain.window, [&](int64_t position, int64_t /*tap*/, int64_t source) {
      ++counts[position];
      for (int64_t c = 0; c < channels; ++c) {
        const double value = raw<float>(plain.x)[source * channels + c];
        const int64_t at = position * channels + c;
        largest[at].value = std::max(largest[at].value, value);
        means[at].value += (value - means[at].value) / counts[position];
      }
    });
    max_pool(plain.layer(), pool);
    EXPECT_EQ(worst_error(plain.y, largest), 0);
    average_pool(plain.layer(), pool);
    EXPECT_LE(worst_error(plain.y, means), kDirectError);
  }
}

TEST_P(Convolutions, MaxPoolingPassesANaNFromAnyPlace) {
  for (int place = 0; place < 3; ++place) {
    PlainLayer plain({.axes = {{.input = 1}, {.input = 3, .kernel = 3}}});
    plain.x.as<float>()[place] = NAN;
    plain.y.as<float>()[0] = 0;
    max_pool(plain.layer(), ThreadPool::serial());
    EXPECT_TRUE(std::isnan(plain.y.as<float>()[0])) << place;
  }
}

int64_t heap_in_use() {
  const auto heap = mallinfo();
  return int64_t{heap.uordblks} + heap.hblkhd;
}

TEST(ConvolutionMemory, IsSmallForALargeImageAndIsTakenOnce) {
  // Each input or output has 8 MiB or more.
  const std::vector<std::vector<WindowAxis>> windows = {
      {padded(1 << 20, 3)},
      {padded(1 << 20, 3, 1, 400'000)},
      {padded(1024, 3), padded(1024, 3, 2)},
      {padded(4, 3), padded(512, 3, 2), padded(512, 3, 2, 100)}};
  for (const std::vector<WindowAxis>& axes : windows) {
    for (const bool transposed : {false, true}) {
      PlainLayer plain({.inputs = 2, .outputs = 2, .axes = axes, .transposed = transposed});
      const ImageLayer layer = plain.layer();
      const std::vector<Panels> filters = filters_of(plain);
      // A new thread has no working memory yet.
      std::jthread([&] {
        const int64_t heap_before = heap_in_use();
        run(plain, layer, filters, ThreadPool::serial());
        EXPECT_LT(heap_in_use() - heap_before, 1 << 20);
        const int64_t allocations_before = allocations();
        run(plain, layer, filters, ThreadPool::serial());
        EXPECT_EQ(allocations(), allocations_before);
      }).join();
    }
  }
}

TEST(Window, KnowsWhetherEachPositionMeetsTheInput) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Window window = PlainLayer({.axes = Dice(seed).axes(1)}).window;
    std::vector<int> meets(window.output_size());
    for_each_tap(window, [&](int64_t position, int64_t, int64_t) { meets[position] = 1; });
    EXPECT_EQ(window.always_meets_input(), std::ranges::count(meets, 0) == 0) << seed;
  }
}

}  // namespace
}  // namespace onnxkit::test
