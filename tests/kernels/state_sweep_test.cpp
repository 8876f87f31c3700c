#include "kernels/state_sweep.hpp"

#include <cmath>

#include "kernels/pack.hpp"
#include "support/plain_layer.hpp"
#include "support/simd.hpp"

namespace onnxkit::test {
namespace {

class Sweeping : public EachSimd {};
INSTANTIATE_TEST_SUITE_P(Simd, Sweeping, simd_levels());

/// `weights` has a row for each column of the product.
std::vector<PlainSum> plain_sums(const float* state, const Tensor& weights, const Tensor& added) {
  const int64_t size = weights.shape()[1];
  std::vector<PlainSum> sums;
  for (int64_t column = 0; column < added.size(); ++column) {
    sums.push_back(plain_dot(state, raw<float>(weights) + column * size, size));
    sums.back().add(added.as<float>()[column]);
  }
  return sums;
}

/// NaN wherever the step before has done this step's work.
Panels with_a_half_spoilt(const Tensor& weights, int64_t step) {
  const int64_t size = weights.shape()[1];
  Tensor spoilt = weights.clone();
  for (int64_t i = 0; step > 0 && i < spoilt.size(); ++i) {
    const int64_t from = i % size / kPanelWidth;
    const int64_t to = i / size % size / kPanelWidth;
    if (step % 2 == 0 ? from > to : from < to) spoilt.as<float>()[i] = NAN;
  }
  return pack(spoilt, {ColumnAxis::First, Encoding::Float32});
}

TEST_P(Sweeping, HalfOfTheMatrixGivesEachStepItsWholeProduct) {
  constexpr int64_t kSteps = 5;
  for (const int64_t size : {32, 48, 112}) {
    const int64_t columns = (size == 48 ? 3 : 4) * size;
    const Tensor weights = noise({columns, size}, 1);
    const Tensor states = noise({kSteps + 1, size}, 2);
    const Tensor added = noise({columns}, 3);
    std::vector<float> ahead(columns, NAN);
    for (int64_t step = 0; step < kSteps; ++step) {
      const Panels panels = with_a_half_spoilt(weights, step);
      ASSERT_TRUE(suits_sweep(panels));
      const float* before = raw<float>(states) + step * size;
      std::vector<float> after(size, NAN);
      std::vector<float> sums(columns, NAN);
      Tensor when_finished(DType::Float32, {columns});
      sweep({.weights = panels,
             .step = step,
             .before = before,
             .after = after.data(),
             .added = raw<float>(added),
             .sums = sums.data(),
             .ahead = ahead.data()},
            [&](int64_t unit) {
              std::copy_n(before + size + unit, kPanelWidth, &after[unit]);
              for (int64_t at = unit; at < columns; at += size)
                std::copy_n(&sums[at], kPanelWidth, raw<float>(when_finished) + at);
            });
      // The bound of any float32 sum of so many terms.
      EXPECT_LE(worst_error(when_finished, plain_sums(before, weights, added)),
                (size + 2) * 0x1p-24)
          << size << " units, step " << step;
    }
  }
}

TEST(Sweep, ItNeedsThreeOrFourGatesInWholePanelsOfFloats) {
  EXPECT_FALSE(suits_sweep({.depth = 40, .columns = 160}));
  EXPECT_FALSE(suits_sweep({.depth = 64, .columns = 64}));
  EXPECT_FALSE(suits_sweep({.depth = 64, .columns = 128}));
  EXPECT_FALSE(suits_sweep({.depth = 64, .columns = 256, .encoding = Encoding::Float16}));
}

}  // namespace
}  // namespace onnxkit::test
