// softmax(scale q k' + bias) v in float32, a few queries at a time.
#pragma once

#include <array>

#include "kernels/thread_pool.hpp"

namespace onnxkit {

/// A tensor of batch, head, row and column, in any order and with any axis broadcast.
template <class T>
struct HeadView {
  T* data = nullptr;
  std::array<int64_t, 4> steps{};

  T* at(int64_t batch, int64_t head, int64_t row = 0) const {
    return data + batch * steps[0] + head * steps[1] + row * steps[2];
  }
};

struct Attention {
  int64_t batch, heads, queries, keys, depth, value_depth;
  /// This many neighbouring heads share one of k and v.
  int64_t group = 1;
  /// The columns of q and y are dense; in k and v, either they or the rows are.
  HeadView<const float> q, k, v;
  HeadView<float> y;
  float scale = 1;
  /// Unless it is 0, a scaled score s becomes cap tanh(s). Only `attend_in_place` can do that.
  float cap = 0;
  /// Where given and false, the scaled score is replaced by `masked`.
  HeadView<const bool> keep{};
  float masked = 0;
  /// Added after that, if given.
  HeadView<const float> bias{};
  /// Whether weights that are NaN, as in a row that is masked throughout, count as zero.
  bool zeroes_nan = false;
  /// Whether both products round their operands to bfloat16.
  bool rounds = false;
};

void attend(const Attention& attention, ThreadPool& pool);

}  // namespace onnxkit
