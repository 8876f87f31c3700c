#include "kernels/winograd.hpp"

#include <atomic>

#include "kernels/encoding.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

// The polynomials are sampled at 0, +-kA, +-kB and infinity. These two are exact in binary, and
// lose less to rounding than the usual 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

using Six = std::array<Vector, 6>;

HWY_INLINE Vector fma(float factor, Vector x, Vector added) {
  return hn::MulAdd(splat(factor), x, added);
}

HWY_INLINE Six transform_input(const Six& d) {
  const Vector even_a = fma(-kB2, d[2], d[4]);
  const Vector odd_a = fma(-kB2, d[1], d[3]);
  const Vector even_b = fma(-kA2, d[2], d[4]);
  const Vector odd_b = fma(-kA2, d[1], d[3]);
  return {fma(kA2 * kB2, d[0], fma(-kA2 - kB2, d[2], d[4])),
          fma(kA, odd_a, even_a),
          fma(-kA, odd_a, even_a),
          fma(kB, odd_b, even_b),
          fma(-kB, odd_b, even_b),
          fma(kA2 * kB2, d[1], fma(-kA2 - kB2, d[3], d[5]))};
}

HWY_INLINE Six transform_filter(Vector g0, Vector g1, Vector g2) {
  const auto at = [&](float point, float norm) {
    return fma(point, fma(point, g2, g1), g0) / splat(norm);
  };
  constexpr float kNormA = 2 * kA2 * (kA2 - kB2);
  constexpr float kNormB = 2 * kB2 * (kB2 - kA2);
  return {at(0, kA2 * kB2), at(kA, kNormA), at(-kA, kNormA), at(kB, kNormB), at(-kB, kNormB), g2};
}

HWY_INLINE std::array<Vector, 4> transform_output(const Six& m) {
  const Vector sum_a = m[1] + m[2];
  const Vector sum_b = m[3] + m[4];
  const Vector gap_a = (m[1] - m[2]) * splat(kA);
  const Vector gap_b = (m[3] - m[4]) * splat(kB);
  return {m[0] + sum_a + sum_b, gap_a + gap_b, fma(kA2, sum_a, sum_b * splat(kB2)),
          fma(kA2, gap_a, fma(kB2, gap_b, m[5]))};
}

void transform_panel(const float* taps, int64_t size, float* out, int64_t out_step) {
  for (int64_t i = 0; i < size; i += kLanes) {
    std::array<Six, 3> rows;
    for (int64_t row = 0; row < 3; ++row) {
      const float* g = taps + 3 * row * size + i;
      rows[row] = transform_filter(load(g), load(g + size), load(g + 2 * size));
    }
    for (int64_t column = 0; column < 6; ++column) {
      const Six u = transform_filter(rows[0][column], rows[1][column], rows[2][column]);
      for (int64_t row = 0; row < 6; ++row) store(u[row], out + (row * 6 + column) * out_step + i);
    }
  }
}

struct Corner {
  int64_t image, top, left;
};

Corner corner_of(const ImageLayer& layer, int64_t tile) {
  const int64_t down = ceil_div(layer.window.axes[0].output, 4);
  const int64_t across = ceil_div(layer.window.axes[1].output, 4);
  return {tile / across / down, tile / across % down * 4, tile % across * 4};
}

void gather_tile(const ImageLayer& layer, int64_t tile, float* out, int64_t out_step) {
  const WindowAxis& down = layer.window.axes[0];
  const WindowAxis& across = layer.window.axes[1];
  const Corner corner = corner_of(layer, tile);
  const int64_t channels = layer.input_channels;
  std::array<const float*, 36> pixels;
  for (int64_t i = 0; i < 36; ++i) {
    const int64_t row = down.source(corner.top, i / 6);
    const int64_t column = across.source(corner.left, i % 6);
    const bool inside = down.covers(row) && across.covers(column);
    pixels[i] =
        inside ? layer.x + ((corner.image * down.input + row) * across.input + column) * channels
               : nullptr;
  }
  for_each_vector(channels, [&](int64_t channel, int64_t count) {
    std::array<Six, 6> rows;
    for (int64_t row = 0; row < 6; ++row) {
      Six d;
      for (int64_t i = 0; i < 6; ++i) {
        const float* pixel = pixels[row * 6 + i];
        d[i] = pixel != nullptr ? load(pixel + channel, count) : splat(0);
      }
      rows[row] = transform_input(d);
    }
    for (int64_t i = 0; i < 6; ++i) {
      const Six v =
          transform_input({rows[0][i], rows[1][i], rows[2][i], rows[3][i], rows[4][i], rows[5][i]});
      for (int64_t row = 0; row < 6; ++row) store(v[row], out + (row * 6 + i) * out_step + channel);
    }
  });
}

bool scatter_tile(const ImageLayer& layer, int64_t tile, const float* sums, int64_t step) {
  const int64_t height = layer.window.axes[0].output;
  const int64_t width = layer.window.axes[1].output;
  const Corner corner = corner_of(layer, tile);
  const int64_t channels = layer.output_channels;
  const int64_t rows = std::min<int64_t>(4, height - corner.top);
  const int64_t columns = std::min<int64_t>(4, width - corner.left);
  const int64_t origin = ((corner.image * height + corner.top) * width + corner.left) * channels;
  const Unary bounds = layer.activation.clamping();
  Vector poison = splat(0);
  for_each_vector(channels, [&](int64_t channel, int64_t count) {
    const Vector bias = layer.bias != nullptr ? load(layer.bias + channel, count) : splat(0);
    std::array<std::array<Vector, 4>, 6> half;
    for (int64_t row = 0; row < 6; ++row) {
      Six m;
      for (int64_t i = 0; i < 6; ++i) m[i] = load(sums + (row * 6 + i) * step + channel, count);
      half[row] = transform_output(m);
    }
    for (int64_t i = 0; i < columns; ++i) {
      const auto y = transform_output(
          {half[0][i], half[1][i], half[2][i], half[3][i], half[4][i], half[5][i]});
      poison = fma(0, (y[0] + y[1]) + (y[2] + y[3]), poison);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = origin + (row * width + i) * channels + channel;
        const Vector added =
            layer.residual != nullptr ? bias + load(layer.residual + at, count) : bias;
        store(clamp(y[row] + added, bounds.alpha, bounds.beta), layer.y + at, count);
      }
    }
  });
  if (layer.activation.kind != Unary::Clamp) {
    layer.activation.apply(layer.y + origin, layer.y + origin, columns * channels, rows,
                           width * channels);
  }
  return hn::AllFalse(kFloat, hn::IsNaN(poison));
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(transform_panel);
HWY_EXPORT(gather_tile);
HWY_EXPORT(scatter_tile);

constexpr int64_t kPoints = 36;

int64_t tiles_of(const ImageLayer& layer) {
  return layer.batch * ceil_div(layer.window.axes[0].output, 4) *
         ceil_div(layer.window.axes[1].output, 4);
}

bool convolve_tiles(const ImageLayer& layer, const PanelView& weights, int64_t first, int64_t count,
                    ThreadPool& pool) {
  thread_local Scratch scratch;
  const int64_t inputs = round_up(layer.input_channels, kPanelWidth);
  const int64_t outputs = round_up(layer.output_channels, kPanelWidth);
  // One more cache line keeps the 36 matrices out of each other's cache sets.
  const int64_t v_step = count * inputs + kPanelWidth;
  const int64_t m_step = count * outputs + kPanelWidth;
  float* v = scratch.floats(kPoints * (v_step + m_step));
  float* m = v + kPoints * v_step;
  pool.run(count, [&](int64_t i) {
    HWY_DYNAMIC_DISPATCH(gather_tile)(layer, first + i, v + i * inputs, v_step);
  });
  pool.run(kPoints, [&](int64_t point) {
    PanelView matrix = weights;
    matrix.data = weights.at(point * weights.panels());
    Gemm product{count, v + point * v_step, inputs, matrix, m + point * m_step, outputs};
    product.more_follows = point + 1 < kPoints;
    multiply(product);
  });
  std::atomic<bool> finite = true;
  pool.run(count, [&](int64_t i) {
    if (!HWY_DYNAMIC_DISPATCH(scatter_tile)(layer, first + i, m + i * outputs, m_step))
      finite = false;
  });
  return finite;
}

}  // namespace

bool suits_winograd(const ImageLayer& layer) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // With fewer tiles, reading the larger weights takes longer than the multiplications saved.
  return layer.window.axes.size() == 2 && std::ranges::all_of(layer.window.axes, is_plain) &&
         std::min(layer.input_channels, layer.output_channels) >= 16 && tiles_of(layer) >= 9 &&
         layer.batch * layer.window.output_size() >= 8 * tiles_of(layer);
}

Panels winograd_weights(const PanelView& filters) {
  Panels result{{nullptr, filters.depth / 9, filters.columns}};
  const std::shared_ptr<void> memory = allocate(kPoints * result.byte_size());
  result.data = memory.get();
  result.owner = memory;
  const int64_t size = result.depth * kPanelWidth;
  std::vector<float> taps(9 * size);
  for (int64_t panel = 0; panel < filters.panels(); ++panel) {
    widen(filters, panel, 0, filters.depth, taps.data());
    HWY_DYNAMIC_DISPATCH(transform_panel)(taps.data(), size,
                                          static_cast<float*>(memory.get()) + panel * size,
                                          filters.panels() * size);
  }
  return result;
}

bool winograd_convolution(const ImageLayer& layer, const PanelView& weights, ThreadPool& pool) {
  // A group's transforms should stay in the cache, but each group reads all the weights.
  constexpr int64_t kTilesAtOnce = 30;
  const int64_t tiles = tiles_of(layer);
  const int64_t groups =
      tiles < 2 * kTilesAtOnce ? 1 : round_up(ceil_div(tiles, kTilesAtOnce), pool.size());
  std::atomic<bool> finite = true;
  pool.run(groups, [&](int64_t group) {
    const int64_t first = tiles * group / groups;
    if (!convolve_tiles(layer, weights, first, tiles * (group + 1) / groups - first, pool))
      finite = false;
  });
  return finite;
}

}  // namespace onnxkit
#endif
