#pragma once

#include "kernels/product_backends.hpp"

namespace onnxkit {

/// The product through OpenBLAS, for float and double.
template <class T>
void multiply_with_blas(const Product<T>& product, ThreadPool& pool);

}  // namespace onnxkit
