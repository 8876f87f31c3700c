#include "quantise/rounding.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace onnxkit {
namespace {

constexpr float kLeastScale = 1e-30F;

/// Half to even, for a number far below 2^22. Unlike std::rint, it needs no call on any processor.
float nearest(float x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

/// The blocks of neighbouring columns are searched side by side, which the compiler vectorises.
using Columns = std::array<float, 16>;

struct Fit {
  Columns scale{}, zero{}, error{};

  float code(float x, size_t c) const {
    return nearest(std::min(std::max(x / scale[c] + zero[c], 0.0F), 15.0F));
  }
};

struct Block {
  std::array<Columns, kScaleBlock> rows{};
  std::array<float, kScaleBlock> importance{};

  /// Sets the fit's error, and returns the scales that would suit its codes best.
  Columns measure(Fit& fit) const {
    Columns along{};
    Columns squares{};
    Columns error{};
    for (size_t k = 0; k < rows.size(); ++k) {
      for (size_t c = 0; c < error.size(); ++c) {
        const float steps = fit.code(rows[k][c], c) - fit.zero[c];
        const float miss = steps * fit.scale[c] - rows[k][c];
        error[c] += importance[k] * miss * miss;
        along[c] += importance[k] * steps * rows[k][c];
        squares[c] += importance[k] * steps * steps;
      }
    }
    fit.error = error;
    for (size_t c = 0; c < along.size(); ++c)
      along[c] = squares[c] > 0 ? std::max(along[c] / squares[c], kLeastScale) : fit.scale[c];
    return along;
  }

  Fit best_fit() const {
    Columns low{};
    Columns high{};
    for (const Columns& row : rows) {
      std::ranges::transform(low, row, low.begin(), std::ranges::min);
      std::ranges::transform(high, row, high.begin(), std::ranges::max);
    }
    Fit best;
    // With 16 codes, it often pays to clip the extremes. How the other values fall is chance.
    for (int trial = 0; trial < 12; ++trial) {
      Fit fit;
      for (size_t c = 0; c < low.size(); ++c) {
        const float full = std::max((high[c] - low[c]) / 15, kLeastScale);
        fit.scale[c] = full * (1.08F - 0.025F * static_cast<float>(trial));
        const float middle = (high[c] + low[c]) / 2 / fit.scale[c];
        fit.zero[c] = nearest(std::clamp(7.5F - middle, 0.0F, 15.0F));
      }
      fit.scale = measure(fit);
      measure(fit);
      for (size_t c = 0; c < low.size(); ++c) {
        if (trial > 0 && fit.error[c] >= best.error[c]) continue;
        std::tie(best.scale[c], best.zero[c], best.error[c]) =
            std::tuple(fit.scale[c], fit.zero[c], fit.error[c]);
      }
    }
    return best;
  }
};

}  // namespace

ChannelCodes round_channels(const Tensor& weight, int64_t axis, const Floats& least_scales) {
  const AxisSplit split = split_at(weight.shape(), axis);
  ChannelCodes made{.codes = uninitialized(DType::Int8, weight.shape()), .scales = least_scales};
  made.scales.resize(split.size, kLeastScale);
  const auto for_each = [&](const auto& visit) {
    for (int64_t block = 0, at = 0; block < split.outer; ++block) {
      for (float& scale : made.scales) {
        for (const int64_t end = at + split.inner; at < end; ++at) visit(at, scale);
      }
    }
  };
  const auto* x = raw<float>(weight);
  for_each([=](int64_t at, float& scale) { scale = std::max(scale, std::abs(x[at]) / 127); });
  for_each([=, codes = raw<std::int8_t>(made.codes)](int64_t at, float scale) {
    codes[at] = static_cast<std::int8_t>(nearest(x[at] / scale));
  });
  return made;
}

Floats unsaturating_scales(const Tensor& matrix, const Floats& high_codes) {
  // Each of the two weights may be rounded up by half a step.
  constexpr float kLargestSum = 32767 - 255;
  const int64_t columns = matrix.shape()[1];
  Floats scales(columns, kLeastScale);
  for (int64_t k = 0; k + 1 < matrix.shape()[0]; k += 2) {
    const float* w = raw<float>(matrix) + k * columns;
    const float first = high_codes[k % std::ssize(high_codes)] / kLargestSum;
    const float second = high_codes[(k + 1) % std::ssize(high_codes)] / kLargestSum;
    for (int64_t n = 0; n < columns; ++n)
      scales[n] = std::max(scales[n], std::abs(first * w[n] + second * w[columns + n]));
  }
  return scales;
}

float high_code(double mean, double mean_square) {
  const double deviation = std::sqrt(std::max(mean_square - mean * mean, 0.0));
  return static_cast<float>(std::min(mean + 2 * deviation, 255.0));
}

BlockMatrix round_blocks(const Tensor& matrix, const Floats& importance, ThreadPool& pool) {
  const int64_t depth = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  const Shape by_block = {ceil_div(depth, kScaleBlock), columns};
  Tensor codes = uninitialized(DType::UInt4, matrix.shape());
  Tensor scales = uninitialized(DType::Float32, by_block);
  Tensor zeros = uninitialized(DType::UInt4, by_block);
  pool.run(by_block[0], [&](int64_t index) {
    const int64_t first = index * kScaleBlock;
    const int64_t count = std::min(kScaleBlock, depth - first);
    for (int64_t column = 0; column < columns; column += std::ssize(Columns())) {
      const int64_t width = std::min(std::ssize(Columns()), columns - column);
      Block block;
      std::copy_n(&importance[first], count, block.importance.begin());
      for (int64_t k = 0; k < count; ++k)
        std::copy_n(raw<float>(matrix) + (first + k) * columns + column, width,
                    block.rows[k].begin());
      const Fit fit = block.best_fit();
      for (int64_t c = 0; c < width; ++c) {
        raw<float>(scales)[index * columns + column + c] = fit.scale[c];
        raw<std::uint8_t>(zeros)[index * columns + column + c] =
            static_cast<std::uint8_t>(fit.zero[c]);
        for (int64_t k = 0; k < count; ++k) {
          raw<std::uint8_t>(codes)[(first + k) * columns + column + c] =
              static_cast<std::uint8_t>(fit.code(block.rows[k][c], c));
        }
      }
    }
  });
  return {.codes = codes, .block = kScaleBlock, .scales = scales, .zeros = zeros};
}

}  // namespace onnxkit
