#include "kernels/gated_product.hpp"

#include <algorithm>

#include "core/vectorised.hpp"
#include "kernels/scratch.hpp"

namespace onnxkit {
namespace {

void scale_rows(float* a, int64_t depth, Gates gates, int64_t first, int64_t last) {
  vectorised([=] {
    for (int64_t row = first; row < last; ++row) {
      const float* factors = gates.factors + row / gates.rows * depth;
      for (int64_t i = 0; i < depth; ++i) a[row * depth + i] *= factors[i];
    }
  });
}

/// A copy of `b` with a factor for each row, in the thread's working memory.
PanelView with_scaled_rows(PanelView b, const float* factors) {
  thread_local Scratch scratch;
  const auto* from = static_cast<const float*>(b.data);
  float* to = scratch.floats(b.panels() * b.depth * kPanelWidth);
  vectorised([=] {
    for (int64_t at = 0, panel = 0; panel < b.panels(); ++panel) {
      for (int64_t row = 0; row < b.depth; ++row, at += kPanelWidth) {
        const float factor = factors[row];
        std::array<float, kPanelWidth> line;
        for (int64_t i = 0; i < kPanelWidth; ++i) line[i] = from[at + i] * factor;
        std::ranges::copy(line, to + at);
      }
    }
  });
  b.data = to;
  return b;
}

void multiply_by_scaled_weights(const Gemm& gemm, Gates gates, ThreadPool& pool) {
  for (int64_t first = 0; first < gemm.rows; first += gates.rows) {
    Gemm part = gemm.rows_between(first, first + gates.rows);
    part.b = with_scaled_rows(gemm.b, gates.factors + first / gates.rows * gemm.b.depth);
    multiply(part, pool);
  }
}

}  // namespace

void multiply_gated(const Gemm& gemm, float* a, Gates gates, ThreadPool& pool) {
  // One thread scales the weights, and all must then fetch them from its cache.
  if (gemm.b.encoding == Encoding::Float32 && gates.rows >= pool.size() * gemm.b.columns)
    return multiply_by_scaled_weights(gemm, gates, pool);
  const int64_t height = rows_at_once(gemm.b);
  // A band is still in the cache when it is multiplied. With too few of them for an even share, the
  // threads do one product together.
  const bool by_bands = pool.size() == 1 || gemm.rows >= 4 * height * pool.size();
  const int64_t bands = by_bands ? ceil_div(gemm.rows, height) : 1;
  ThreadPool& within_band = by_bands ? ThreadPool::serial() : pool;
  pool.run(bands, [&](int64_t band) {
    const int64_t first = gemm.rows * band / bands;
    const Gemm part = gemm.rows_between(first, gemm.rows * (band + 1) / bands);
    within_band.split(part.rows, gemm.b.depth, [&](int64_t from, int64_t to) {
      scale_rows(a, gemm.b.depth, gates, first + from, first + to);
    });
    multiply(part, within_band);
  });
}

}  // namespace onnxkit
