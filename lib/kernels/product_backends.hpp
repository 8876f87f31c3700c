// The matrix product that operators are written in terms of, whichever backend computes it.
#pragma once

#include "core/integer.hpp"

namespace onnxkit {

class ThreadPool;

/// A matrix in someone else's memory.
template <class T>
struct MatrixView {
  const T* data;
  int64_t row_step;
  int64_t column_step = 1;

  MatrixView transposed() const { return {data, column_step, row_step}; }
  const T& operator()(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }
};

/// c = a * b, where a is m by k and b is k by n. In each of a and b, one step must be 1.
template <class T>
struct Product {
  int64_t m, n, k;
  MatrixView<T> a, b;
  T* c;
  int64_t c_row_step;
  /// Adds to c rather than overwriting it.
  bool accumulate = false;
};

struct Engine {
  enum Kind : std::uint8_t { Plain, Blas, Fastest };

  Kind kind = Plain;
  /// Null means the caller's thread alone.
  ThreadPool* threads = nullptr;

  ThreadPool& pool() const;

  /// For float, double, int64 and uint64. Integers wrap around, and always take the plain loops.
  template <class T>
  void multiply(const Product<T>& product) const;
};

}  // namespace onnxkit
