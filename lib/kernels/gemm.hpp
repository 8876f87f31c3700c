// The float32 matrix product behind every dense layer, convolution and attention.
#pragma once

#include <span>

#include "core/panels.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

class Trade;

/// The columns of the widest tile of any instruction set.
inline constexpr int64_t kWidestTile = 64;

/// c = activation(a * b + bias + residual)
struct Gemm {
  int64_t rows;
  const float* a;
  int64_t a_step;
  PanelView b;
  float* c;
  int64_t c_step;
  /// One per column, or null.
  const float* bias = nullptr;
  /// Laid out like c, and may be c itself; or null.
  const float* residual = nullptr;
  Unary activation{};
  /// A convolution reads its windows in place: each row of `a` starts at its own offset, and is
  /// made of equally long segments at these offsets from there.
  const int64_t* row_offsets = nullptr;
  std::span<const int64_t> segments{};
  /// Whether the next product's b lies right after this one's, to be prefetched.
  bool more_follows = false;
  /// Whether each element of a and b is a word of two bfloat16 values, as pairs.hpp explains.
  bool in_pairs = false;
  /// Goes through b's columns last to first. If every other product with it does, a b that does not
  /// quite fit the cache is met again while it is still there.
  bool from_the_end = false;
  /// If given, it belongs to this b, and rows of `a` are plain.
  const Trade* trade = nullptr;

  /// The part that gives the rows [first, last), of a product without `row_offsets`.
  Gemm rows_between(int64_t first, int64_t last) const;
  /// The part that gives up to `count` columns, from the start of a panel on.
  Gemm columns_from(int64_t first, int64_t count) const;
};

/// The height of a band of rows, which stays in the cache while `b` passes by.
int64_t rows_at_once(const PanelView& b);

void multiply(const Gemm& gemm, ThreadPool& pool = ThreadPool::serial());

}  // namespace onnxkit
