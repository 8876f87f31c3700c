#include "kernels/gated_product.hpp"

#include "core/vectorised.hpp"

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

}  // namespace

void multiply_gated(const Gemm& gemm, float* a, Gates gates, ThreadPool& pool) {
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
