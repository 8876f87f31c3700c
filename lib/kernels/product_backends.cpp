#include "kernels/product_backends.hpp"

#include <algorithm>
#include <vector>

#include "kernels/blas.hpp"
#include "kernels/gemm.hpp"
#include "kernels/pack.hpp"
#include "kernels/scratch.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/transpose.hpp"

namespace onnxkit {
namespace {

template <class T>
void multiply_plainly(const Product<T>& p, ThreadPool& pool) {
  // Unsigned arithmetic gives a signed result the same bits, with no undefined overflow.
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  std::vector<T> by_rows;
  MatrixView<T> b = p.b;
  if (b.column_step != 1) {
    by_rows.resize(p.k * p.n);
    for (int64_t j = 0; j < p.n; ++j) {
      for (int64_t k = 0; k < p.k; ++k) by_rows[k * p.n + j] = b(k, j);
    }
    b = {.data = by_rows.data(), .row_step = p.n};
  }
  pool.split(p.m, p.n * p.k, [&, n = p.n](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      T* row = p.c + i * p.c_row_step;
      if (!p.accumulate) std::fill_n(row, n, T{});
      for (int64_t k = 0; k < p.k; ++k) {
        const Sum factor = p.a(i, k);
        const T* other = &b(k, 0);
        for (int64_t j = 0; j < n; ++j) row[j] += factor * other[j];
      }
    }
  });
}

void pack_and_multiply(const Product<float>& p, ThreadPool& pool) {
  thread_local Scratch for_a;

  MatrixView<float> a = p.a;
  if (a.column_step != 1) {
    float* by_rows = for_a.floats(p.m * p.k);
    transpose(a.data, a.column_step, by_rows, p.k, p.k, p.m);
    a = {.data = by_rows, .row_step = p.k};
  }
  // Bands of b are packed one at a time, so that the copy stays in the cache: about 512 KiB, in
  // whole tiles.
  constexpr int64_t kBandFloats = 1 << 17;
  constexpr int64_t kWidestTile = 64;
  const int64_t band = round_up(kBandFloats / p.k + 1, kWidestTile);
  pool.run(ceil_div(p.n, band), [&](int64_t index) {
    thread_local Scratch for_b;
    const int64_t first = index * band;
    const int64_t width = std::min(band, p.n - first);
    const PanelView b = pack_into(
        {.data = &p.b(0, first), .row_step = p.b.row_step, .column_step = p.b.column_step}, p.k,
        width, for_b.floats(packed_size(p.k, width)));
    float* c = p.c + first;
    multiply({.rows = p.m,
              .a = a.data,
              .a_step = a.row_step,
              .b = b,
              .c = c,
              .c_step = p.c_row_step,
              .residual = p.accumulate ? c : nullptr},
             pool);
  });
}

}  // namespace

ThreadPool& Engine::pool() const { return threads != nullptr ? *threads : ThreadPool::serial(); }

template <class T>
void Engine::multiply(const Product<T>& product) const {
  if (product.m == 0 || product.n == 0) return;
  if (kind == Plain || product.k == 0) return multiply_plainly(product, pool());
  if constexpr (std::is_same_v<T, float>) {
    if (kind == Fastest || !blas_is_safe()) return pack_and_multiply(product, pool());
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (blas_is_safe()) return multiply_with_blas(product, pool());
  }
  multiply_plainly(product, pool());
}

template void Engine::multiply(const Product<float>&) const;
template void Engine::multiply(const Product<double>&) const;
template void Engine::multiply(const Product<int64_t>&) const;
template void Engine::multiply(const Product<std::uint64_t>&) const;

}  // namespace onnxkit
