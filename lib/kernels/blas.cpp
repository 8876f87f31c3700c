// OpenBLAS is loaded on first use, because it starts workers that spin for longer than most runs.
#include "kernels/blas.hpp"

#include <cblas.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/at_exit.hpp"
#include "core/shared_library.hpp"
#include "kernels/thread_pool.hpp"

namespace onnxkit {
namespace {

struct OpenBlas : SharedLibrary {
  OpenBlas() : SharedLibrary("libopenblas.so.0") {}
  ONNXKIT_IMPORT(cblas_sgemm);
  ONNXKIT_IMPORT(cblas_dgemm);
};

/// OpenBLAS starts one worker per core that it may use, so it gets to see just one.
OpenBlas load_on_one_core() {
  cpu_set_t allowed;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(std::max(sched_getcpu(), 0), &one);
  const bool narrowed = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 &&
                        sched_setaffinity(0, sizeof(one), &one) == 0;
  const AtExit widens([&] {
    if (narrowed) sched_setaffinity(0, sizeof(allowed), &allowed);
  });
  return {};
}

template <class T>
auto gemm_function() {
  static const OpenBlas library = load_on_one_core();
  if constexpr (std::is_same_v<T, float>) {
    return library.cblas_sgemm;
  } else {
    return library.cblas_dgemm;
  }
}

template <class T>
std::pair<CBLAS_TRANSPOSE, int> layout_of(MatrixView<T> matrix, int64_t rows, int64_t columns) {
  const bool by_rows = matrix.column_step == 1 && (matrix.row_step >= columns || rows == 1);
  const int64_t step =
      by_rows ? std::max(matrix.row_step, columns) : std::max(matrix.column_step, rows);
  require(std::in_range<int>(step), "a matrix is too large for OpenBLAS");
  return {by_rows ? CblasNoTrans : CblasTrans, static_cast<int>(step)};
}

}  // namespace

bool blas_is_safe() {
  return std::ranges::all_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
  });
}

template <class T>
void multiply_with_blas(const Product<T>& p, ThreadPool& pool) {
  const auto gemm = gemm_function<T>();
  const auto a = layout_of(p.a, p.m, p.k);
  const auto b = layout_of(p.b, p.k, p.n);
  require(std::in_range<int>(std::max({p.m, p.n, p.k, p.c_row_step})),
          "a matrix is too large for OpenBLAS");
  const int64_t parts = p.m * p.n * p.k < (1 << 18) ? 1 : pool.size();
  pool.run(parts, [&](int64_t part) {
    const bool by_rows = p.m > p.n;
    const int64_t length = by_rows ? p.m : p.n;
    const int64_t first = length * part / parts;
    const int64_t count = length * (part + 1) / parts - first;
    const int64_t row = by_rows ? first : 0;
    const int64_t column = by_rows ? 0 : first;
    gemm(CblasRowMajor, a.first, b.first, by_rows ? count : p.m, by_rows ? p.n : count, p.k, 1,
         &p.a(row, 0), a.second, &p.b(0, column), b.second, p.accumulate ? 1 : 0,
         p.c + row * p.c_row_step + column, p.c_row_step);
  });
}

template void multiply_with_blas(const Product<float>&, ThreadPool&);
template void multiply_with_blas(const Product<double>&, ThreadPool&);

}  // namespace onnxkit
