#pragma once

#include "kernels/product_backends.hpp"

namespace onnxkit {

/// OpenBLAS maps a large buffer for each thread that calls it, and ends the process if it cannot.
/// So it is not safe under a limit on address space.
bool blas_is_safe();

/// The product through OpenBLAS, for float and double.
template <class T>
void multiply_with_blas(const Product<T>& product, ThreadPool& pool);

}  // namespace onnxkit
