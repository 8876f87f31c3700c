// The product of floats and 4-bit weights. The floats are rounded to 8 bits, block by block.
#pragma once

#include <optional>

#include "core/tensor.hpp"
#include "kernels/block_tiles.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

/// Weights as ONNX has them: a value is (code - zero) * scale.
struct BlockMatrix {
  /// Int4 or UInt4, as [depth, columns].
  Tensor codes;
  /// Rows that share a scale and a zero; a multiple of kScaleBlock.
  int64_t block;
  /// As [blocks, columns]. Without zeros, all are 0.
  Tensor scales;
  std::optional<Tensor> zeros{};
};

struct BlockPanels {
  int64_t depth = 0, columns = 0;
  /// Panel after panel, as many as fill whole tiles.
  std::vector<WeightBlock> blocks;
};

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
