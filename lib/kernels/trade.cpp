#include "kernels/trade.hpp"

#include <atomic>
#include <bit>
#include <numeric>

#include "kernels/gemm_lookahead.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"

#ifndef ONNXKIT_TRADE_ONCE
#define ONNXKIT_TRADE_ONCE
namespace onnxkit {
namespace {

/// Within this range, no product of two elements comes near the ends of float32's.
bool is_moderate(float size) { return size > 0x1p-40F && size < 0x1p40F; }

/// A row suits if half of its elements have this share of its size. Of a normal distribution 90%
/// do, and most rows of a pretrained BERT or ViT suit.
constexpr float kSmallInRow = 0x1p-3F;
/// A column suits if three quarters of its elements have this share of the matrix's size...
constexpr float kSmallInColumn = 0x1p-4F;
/// ...and its own size is within this factor of that.
constexpr float kColumnSpread = 4;

/// Two large neighbours would swell the running sums of outputs that depend little on them.
bool is_slight(float correction, float sum_of_squares) {
  return 4 * std::abs(correction) <= sum_of_squares;
}

/// The sign with which the product of an element and the next corrects a sum.
constexpr std::array<float, 2 * kTradeGroup> kSigns = {-1, 0, 0, 0, 1, 0, 0, 0,
                                                       -1, 0, 0, 0, 1, 0, 0, 0};

}  // namespace
}  // namespace onnxkit
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/trade.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector counted(Vector count, Vector x, Vector least) {
  return hn::MaskedAddOr(count, hn::Abs(x) >= least, count, splat(1));
}

/// For each column of a panel.
void sum_squares_and_corrections(const float* panel, int64_t depth, float* squares,
                                 float* corrections) {
  for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
    std::array sums = {splat(0), splat(0), splat(0), splat(0)};
    Vector correction = splat(0);
    for (int64_t k = 0; k < depth; k += 4) {
      const auto at = [&](int64_t i) { return load(panel + (k + i) * kPanelWidth + lane); };
      for (int64_t i = 0; i < 4; ++i) sums[i] = hn::MulAdd(at(i), at(i), sums[i]);
      correction = hn::MulAdd(at(0) * splat(kSigns[k % kTradeGroup]), at(1), correction);
    }
    store((sums[0] + sums[1]) + (sums[2] + sums[3]), squares + lane);
    store(correction, corrections + lane);
  }
}

/// The fewest elements of at least that size that a column of the panel has.
float fewest_large(const float* panel, int64_t depth, float least) {
  Vector fewest = splat(kInfinity);
  for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
    Vector count = splat(0);
    for (int64_t k = 0; k < depth; ++k)
      count = counted(count, load(panel + k * kPanelWidth + lane), splat(least));
    fewest = hn::Min(fewest, count);
  }
  return hn::ReduceMin(kFloat, fewest);
}

/// Calls `step(sum, position)` for each vector, with several sums to hide the wait for each.
template <class Step>
HWY_INLINE void in_four_chains(int64_t length, const Step& step) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
#pragma GCC unroll 4
    for (int64_t chain = 0; chain < 4; ++chain) step(chain, i + chain * kLanes);
  }
  for (; i < length; i += kLanes) step(0, i);
}

using Chains = std::array<Vector, 4>;

HWY_INLINE float total_of(const Chains& sums) {
  return hn::ReduceSum(kFloat, (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

HWY_INLINE float size_of(const float* x, int64_t length) {
  Chains squares = {splat(0), splat(0), splat(0), splat(0)};
  in_four_chains(length, [&](int64_t chain, int64_t i) {
    squares[chain] = hn::MulAdd(load(x + i), load(x + i), squares[chain]);
  });
  return std::sqrt(total_of(squares) / static_cast<float>(length));
}

HWY_INLINE float nearest_power_of_two(float x) {
  constexpr std::uint32_t kExponent = 0x7F800000;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x * std::numbers::sqrt2_v<float>) &
                              kExponent);
}

HWY_INLINE TradedRow scale_row(const float* x, int64_t length, float size, float wanted, float* y) {
  if (!is_moderate(size)) return {};
  const float scale = nearest_power_of_two(wanted / size);
  Chains large = {splat(0), splat(0), splat(0), splat(0)};
  Chains corrections = large;
  in_four_chains(length, [&](int64_t chain, int64_t i) {
    const Vector value = load(x + i);
    const Vector scaled = value * splat(scale);
    store(scaled, y + i);
    large[chain] = counted(large[chain], value, splat(size * kSmallInRow));
    corrections[chain] = hn::MulAdd(scaled * load(&kSigns[i % kTradeGroup]),
                                    hn::Reverse2(kFloat, scaled), corrections[chain]);
  });
  const auto count = static_cast<float>(length);
  const float correction = total_of(corrections);
  if (2 * total_of(large) < count ||
      !is_slight(correction, count * (size * scale) * (size * scale)))
    return {};
  return {.scaled = y, .inverse_scale = 1 / scale, .correction = correction};
}

/// False as soon as more than about a quarter of the rows so far do not suit.
HWY_FLATTEN bool scale_rows(const Gemm& band, float wanted, float* memory, int64_t step,
                            TradedRow* scaled) {
  const FlushDenormals flush;
  constexpr int64_t kRowsToJudgeBy = 12;
  const int64_t length = band.b.depth;
  // One row ahead, so that its sum and root are ready when they are needed.
  float size = size_of(band.a, length);
  for (int64_t row = 0, unsuited = 0; row < band.rows; ++row) {
    const float* x = band.a + row * band.a_step;
    const float next = row + 1 < band.rows ? size_of(x + band.a_step, length) : 0;
    scaled[row] = scale_row(x, length, std::exchange(size, next), wanted, memory + row * step);
    // Giving up early wastes little on the sparse rows after a ReLU.
    if (!scaled[row].suits() && 4 * ++unsuited > row + kRowsToJudgeBy) return false;
  }
  return true;
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(sum_squares_and_corrections);
HWY_EXPORT(fewest_large);
HWY_EXPORT(scale_rows);

std::shared_ptr<const Trade> trade_for(const PanelView& form) {
  // Scaling a row takes as long as multiplying it by some eight columns, and a tile's corrections
  // as long as a few terms. A matrix that stays in the cache gets too few rows at once.
  constexpr int64_t kFewestColumns = 256;
  constexpr int64_t kLeastDepth = 128;
  const bool gains = adds_beside_multiplying() && form.encoding == Encoding::Float32 &&
                     form.depth % kPanelWidth == 0 && form.depth >= kLeastDepth &&
                     form.columns >= kFewestColumns && !stays_in_cache(form);
  return gains ? std::make_shared<Trade>() : nullptr;
}

std::uint64_t number_bands(int64_t count) {
  static std::atomic<std::uint64_t> next = 1;
  return next.fetch_add(count);
}

Trade::Measures Trade::measures_of(const PanelView& b) {
  const auto panel_at = [&](int64_t column) {
    return reinterpret_cast<const float*>(b.at(column / kPanelWidth));
  };
  const int64_t columns = b.columns / kWidestTile * kWidestTile;
  const auto depth = static_cast<float>(b.depth);
  Measures result{.corrections = std::vector<float>(columns)};
  std::vector<float> squares(columns);
  for (int64_t column = 0; column < columns; column += kPanelWidth) {
    HWY_DYNAMIC_DISPATCH(sum_squares_and_corrections)(panel_at(column), b.depth, &squares[column],
                                                      &result.corrections[column]);
  }
  const double mean =
      std::reduce(squares.begin(), squares.end(), 0.0) / static_cast<double>(columns);
  result.size = static_cast<float>(std::sqrt(mean / depth));
  result.suits.assign(columns / kWidestTile, is_moderate(result.size));
  for (int64_t column = 0; column < columns; ++column) {
    const double ratio = squares[column] / mean;
    if (std::max(ratio, 1 / ratio) > kColumnSpread * kColumnSpread ||
        !is_slight(result.corrections[column], squares[column]))
      result.suits[column / kWidestTile] = false;
  }
  const float least = result.size * kSmallInColumn;
  for (int64_t column = 0; column < columns; column += kPanelWidth) {
    if (4 * HWY_DYNAMIC_DISPATCH(fewest_large)(panel_at(column), b.depth, least) < 3 * depth)
      result.suits[column / kWidestTile] = false;
  }
  if (2 * std::ranges::count(result.suits, true) < std::ssize(result.suits)) result.suits.clear();
  return result;
}

bool Trade::prepare(const PanelView& b) const {
  if (current_simd() != Simd::Avx512) return false;
  std::call_once(once_, [&] { measures_ = measures_of(b); });
  return !measures_.suits.empty();
}

const float* Trade::corrections_from(int64_t column) const {
  const int64_t tile = column / kWidestTile;
  return tile < std::ssize(measures_.suits) && measures_.suits[tile]
             ? &measures_.corrections[column]
             : nullptr;
}

const TradedRow* Trade::rows_of(const Gemm& band, std::uint64_t number) const {
  thread_local Scratch for_rows;
  thread_local Scratch for_elements;
  thread_local std::uint64_t kept = 0;
  thread_local const TradedRow* result = nullptr;
  if (kept == number) return result;
  // One more cache line keeps the rows out of each other's cache sets.
  const int64_t step = band.b.depth + kPanelWidth;
  TradedRow* rows = for_rows.array_of<TradedRow>(band.rows).data();
  const bool suit = HWY_DYNAMIC_DISPATCH(scale_rows)(
      band, measures_.size, for_elements.floats(band.rows * step), step, rows);
  kept = number;
  return result = suit ? rows : nullptr;
}

}  // namespace onnxkit
#endif
