// The integer kernels against plain loops. With scales of 1 and small sums, floats are exact too.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "core/cast.hpp"
#include "kernels/integer_images.hpp"
#include "kernels/integer_tiles.hpp"
#include "kernels/simd.hpp"

namespace onnxkit::test {
namespace {

class IntegerKernels : public testing::TestWithParam<Simd> {
 protected:
  void SetUp() override { cap_simd(GetParam()); }
  void TearDown() override { cap_simd(Simd::Avx512); }

  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  /// Half of them are extreme, which is where a saturating instruction would show.
  std::vector<Code> codes(int64_t count) {
    std::vector<Code> all(count);
    for (Code& code : all)
      code = pick(0, 1) == 0 ? pick(0, 255) : std::array{0, 127, 128, 255}[pick(0, 3)];
    return all;
  }

  QuantisedMatrix matrix(int64_t columns, int64_t depth) {
    const bool is_signed = pick(0, 1) == 0;
    const bool is_symmetric = is_signed && pick(0, 1) == 0;
    QuantisedMatrix made{.codes = Tensor(is_signed ? DType::Int8 : DType::UInt8, {columns, depth}),
                         .scales = std::vector<float>(columns, 1)};
    std::ranges::copy(codes(columns * depth), raw<Code>(made.codes));
    while (std::ssize(made.zeros) < columns)
      made.zeros.push_back(is_symmetric ? 0 : pick(0, 255) - (is_signed ? 128 : 0));
    return made;
  }

  WindowAxis axis() { return axis(pick(1, 3), pick(1, 2)); }

  WindowAxis axis(int64_t kernel, int64_t dilation) {
    WindowAxis made{.input = pick(5, 12),
                    .kernel = kernel,
                    .stride = pick(1, 2),
                    .dilation = dilation,
                    .pad_begin = pick(0, 2),
                    .pad_end = pick(0, 2)};
    made.output = (made.input + made.pad_begin + made.pad_end - made.extent()) / made.stride + 1;
    return made;
  }

  /// Two of them, with one, two or three axes. They last until the next call.
  CodeImages some_images(int64_t channels, int trial) {
    CodeImages made{.batch = 2,
                    .channels = channels,
                    .planes = trial % 15 == 1 ? axis() : WindowAxis{},
                    .rows = trial % 5 == 0 ? WindowAxis{} : axis(),
                    .columns = axis(),
                    .quantiser = {.zero = static_cast<std::int32_t>(pick(0, 255))}};
    pixels_ = codes(2 * made.planes.input * made.rows.input * made.columns.input * channels);
    made.x = pixels_.data();
    return made;
  }

  ThreadPool pool{2};

 private:
  std::vector<Code> pixels_;
  std::mt19937 random_{3};  // NOLINT(bugprone-random-generator-seed): tests repeat.
};
INSTANTIATE_TEST_SUITE_P(Simd, IntegerKernels,
                         testing::Values(Simd::Portable, Simd::DotProduct, Simd::Avx2,
                                         Simd::AvxVnni, Simd::Avx512));

TEST_P(IntegerKernels, ProductsAreExact) {
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t rows = pick(1, trial % 8 == 0 ? 300 : 30);
    const int64_t depth = pick(1, 90);
    const int64_t columns = pick(1, trial % 8 == 0 ? 20 : 140);
    const QuantisedMatrix b = matrix(columns, depth);
    const std::vector<int64_t> weights = to_vector<int64_t>(b.codes);
    const std::vector<Code> a = codes(rows * depth);
    const Quantiser from{.zero = static_cast<std::int32_t>(pick(0, 255))};
    std::vector<float> expected(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i) {
      int64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += (a[i / columns * depth + k] - from.zero) *
               (weights[i % columns * depth + k] - b.zeros[i % columns]);
      expected[i] = static_cast<float>(sum);
    }
    const IntegerPanels panels = pack_integers(b);
    std::vector<float> actual(rows * columns);
    multiply({.rows = rows,
              .a = a.data(),
              .a_step = depth,
              .a_quantiser = from,
              .b = &panels,
              .c = {.data = actual.data()},
              .c_step = columns},
             pool);
    ASSERT_EQ(actual, expected) << rows << " x " << depth << " x " << columns;
  }
}

/// The code under a tap of an output pixel; nothing in the padding.
std::optional<int64_t> code_at(const CodeImages& images, int64_t pixel, int64_t tap,
                               int64_t channel) {
  int64_t at = channel;
  int64_t step = images.channels;
  for (const WindowAxis& axis : {images.columns, images.rows, images.planes}) {
    const int64_t index = axis.source(pixel % axis.output, tap % axis.kernel);
    if (!axis.covers(index)) return std::nullopt;
    at += index * step;
    step *= axis.input;
    pixel /= axis.output;
    tap /= axis.kernel;
  }
  return images.x[at + pixel * step];
}

TEST_P(IntegerKernels, ConvolutionsAreExact) {
  for (int trial = 0; trial < 60; ++trial) {
    const bool is_depthwise = trial % 2 == 0;
    const int64_t groups = is_depthwise ? pick(1, 150) : pick(1, trial % 3 == 0 ? 1 : 6);
    const int64_t inputs = is_depthwise ? 1 : pick(1, 12);
    const int64_t outputs = is_depthwise ? 1 : pick(1, 20);
    const CodeImages images = some_images(groups * inputs, trial);
    const int64_t taps = images.window_rows() * images.columns.kernel;
    const int64_t depth = taps * inputs;
    const int64_t filters = groups * outputs;
    const QuantisedMatrix w = matrix(filters, depth);
    const std::vector<int64_t> weights = to_vector<int64_t>(w.codes);
    std::vector<float> expected(images.output_pixels() * filters);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      const int64_t filter = i % filters;
      int64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const auto code =
            code_at(images, i / filters, k / inputs, filter / outputs * inputs + k % inputs);
        if (code)
          sum += (*code - images.quantiser.zero) * (weights[filter * depth + k] - w.zeros[filter]);
      }
      expected[i] = static_cast<float>(sum);
    }
    std::vector<float> actual(expected.size());
    if (is_depthwise) {
      convolve_depthwise(images, depthwise_filters(w, images.columns.kernel),
                         {.data = actual.data()}, pool);
    } else {
      convolve(images, pack_groups(w, groups, taps), {.data = actual.data()}, pool);
    }
    ASSERT_EQ(actual, expected) << trial;
  }
}

TEST_P(IntegerKernels, SquareDepthwiseWindowsGiveTheNearestCodes) {
  for (int trial = 0; trial < 24; ++trial) {
    const int64_t side = trial % 2 == 0 ? 3 : 5;
    const int64_t channels = trial < 2 ? 600 : pick(1, 150);
    CodeImages images{.batch = 2,
                      .channels = channels,
                      .rows = axis(side, pick(1, side == 3 ? 2 : 1)),
                      .columns = axis(side, 1),
                      .quantiser = {.zero = static_cast<std::int32_t>(pick(0, 255))}};
    const std::vector<Code> x = codes(2 * images.rows.input * images.columns.input * channels);
    images.x = x.data();
    QuantisedMatrix w = matrix(channels, side * side);
    std::ranges::fill(w.zeros, w.codes.dtype() == DType::Int8 ? 0 : 128);
    const std::vector<int64_t> weights = to_vector<int64_t>(w.codes);
    const std::vector<float> bias(channels, 300);
    std::vector<Code> expected(images.output_pixels() * channels);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      double sum = 300;
      for (int64_t tap = 0, c = i % channels; tap < side * side; ++tap) {
        const int64_t code = code_at(images, i / channels, tap, c).value_or(images.quantiser.zero);
        sum += static_cast<double>((code - images.quantiser.zero) *
                                   (weights[c * side * side + tap] - w.zeros[c]));
      }
      expected[i] = static_cast<Code>(std::clamp(std::nearbyint(sum / 512) + 101, 0.0, 255.0));
    }
    std::vector<Code> actual(expected.size());
    const IntegerResult result{
        .data = actual.data(), .quantiser = {{.scale = 512, .zero = 101}}, .bias = bias.data()};
    convolve_depthwise(images, depthwise_filters(w, side), result, pool);
    ASSERT_EQ(actual, expected) << trial;
  }
}

TEST_P(IntegerKernels, AveragesRoundToTheNearestCode) {
  for (int trial = 0; trial < 20; ++trial) {
    const CodeImages images = some_images(pick(1, 70), trial);
    const int64_t taps = images.window_rows() * images.columns.kernel;
    const bool counts_padding = trial % 2 == 0;
    std::vector<Code> y(images.output_pixels() * images.channels);
    average_pool(images, counts_padding, {.scale = 2, .zero = 128}, y.data(), pool);
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      double sum = 0;
      double size = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const auto code = code_at(images, i / images.channels, tap, i % images.channels);
        sum += code ? static_cast<double>(*code - images.quantiser.zero) : 0;
        size += code || counts_padding ? 1 : 0;
      }
      if (size == 0) continue;
      ASSERT_NEAR(y[i], sum / size / 2 + 128, 0.5001) << trial;
    }
  }
}

TEST_P(IntegerKernels, ATableGivesEachCodeItsEntry) {
  CodeTable table;
  std::ranges::copy(codes(256), table.begin());
  std::vector<Code> x(300);
  std::iota(x.begin(), x.end(), 0);
  look_up(table, x.data(), x.data(), std::ssize(x), pool);
  for (size_t i = 0; i < x.size(); ++i) ASSERT_EQ(x[i], table[i % 256]) << i;
}

TEST_P(IntegerKernels, SumsAndProductsBroadcast) {
  const Tensor a = vector_of(codes(450)).reshaped({3, 150});
  for (const Shape& shape : {Shape{3, 150}, Shape{150}, Shape{3, 1}}) {
    const Tensor b = vector_of(codes(element_count(shape))).reshaped(shape);
    for (const bool multiplies : {false, true}) {
      Tensor y(DType::UInt8, a.shape());
      combine({.multiplies = multiplies,
               .left = {.scale = 0.25, .zero = 100},
               .right = {.scale = 0.125, .zero = 7},
               .result = {.scale = 0.5, .zero = 90}},
              a, b, y, pool);
      for (int64_t i = 0; i < y.size(); ++i) {
        const double p = (raw<Code>(a)[i] - 100) * 0.25;
        const double q = (raw<Code>(b)[shape.back() == 1 ? i / 150 : i % b.size()] - 7) * 0.125;
        ASSERT_EQ(raw<Code>(y)[i],
                  std::clamp(std::rint((multiplies ? p * q : p + q) * 2) + 90, 0.0, 255.0));
      }
    }
  }
}

TEST_P(IntegerKernels, QuantisingRoundsHalfToEvenAndSaturates) {
  const std::vector<float> x = {0.25, 0.75, 1.25, -0.25, -0.75, -1.75, 500, -500, INFINITY, 125.75};
  std::vector<Code> y(x.size());
  quantise(x.data(), y.data(), std::ssize(x), {.scale = 0.5, .zero = 3}, pool);
  EXPECT_THAT(y, testing::ElementsAre(3, 5, 5, 3, 1, 0, 255, 0, 255, 255));
}

TEST_P(IntegerKernels, AFittingQuantiserIsThatOfTheSpecification) {
  const std::vector<float> x = {0, 2, -3, -2.5, 1.34, 0.5};
  EXPECT_EQ(fitting_quantiser(x.data(), 6, pool), (Quantiser{.scale = 5.0F / 255, .zero = 153}));
  EXPECT_EQ(fitting_quantiser(x.data(), 1, pool), Quantiser{});
}

TEST(IntegerTiles, TheCapOnInstructionSetsChoosesTheKernel) {
  cap_simd(Simd::Portable);
  const TileKernel portable = integer_tile_kernel();
  cap_simd(Simd::Avx512);
  EXPECT_EQ(integer_tile_kernel() == portable, best_simd() == Simd::Portable);
}

}  // namespace
}  // namespace onnxkit::test
