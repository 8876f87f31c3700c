// The product of floats and weights in blocks. The floats are rounded to 8 bits, block by block.
#pragma once

#include <vector>

#include "kernels/block_matrix.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

/// The strips of block_tiles.hpp.
struct BlockPanels {
  int64_t depth = 0, columns = 0;
  int bits = 0;
  Tensor strips;
  /// As [strip, block, column]. Empty if each is `common_zero`.
  std::vector<std::uint8_t> zeros;
  int common_zero = 0;
  /// For each column, the power of two that brings its scales into float16's range.
  std::vector<float> units;
};

/// Rounds the scales to float16's 11 bits.
BlockPanels pack_blocks(const BlockMatrix& matrix);

/// c = activation(a * b + bias + residual). All rows are dense.
struct BlockGemm {
  int64_t rows;
  const float* a;
  const BlockPanels* b;
  float* c;
  /// Either may be null.
  const float* bias = nullptr;
  const float* residual = nullptr;
  Unary activation{};
};

/// A value that is not finite makes its row of the result NaN.
void multiply(const BlockGemm& gemm, ThreadPool& pool);

}  // namespace onnxkit
