#pragma once

#include "core/tensor.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

/// Normalises each group of neighbouring channels of each channels-last float32 image.
struct GroupNorm {
  /// Batch, pixels and channels.
  AxisSplit shape;
  int64_t groups;
  const float* x;
  float* y;
  /// One of each per channel.
  const float* scale;
  const float* bias;
  float epsilon;
  Unary activation{};
};

void normalise_groups(const GroupNorm& norm, ThreadPool& pool);

}  // namespace onnxkit
