#include "kernels/engine.hpp"

#include <algorithm>
#include <vector>

#include "kernels/thread_pool.hpp"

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
    b = {by_rows.data(), p.n};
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

}  // namespace

ThreadPool& Engine::pool() const { return threads != nullptr ? *threads : ThreadPool::serial(); }

template <class T>
void Engine::multiply(const Product<T>& product) const {
  if (product.m == 0 || product.n == 0) return;
  multiply_plainly(product, pool());
}

template void Engine::multiply(const Product<float>&) const;
template void Engine::multiply(const Product<double>&) const;
template void Engine::multiply(const Product<int64_t>&) const;
template void Engine::multiply(const Product<std::uint64_t>&) const;

}  // namespace onnxkit
