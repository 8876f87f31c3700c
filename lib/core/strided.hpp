// Walking several tensors in step: the one loop behind broadcasting, transposing and slicing.
#pragma once

#include "core/function_ref.hpp"
#include "core/tensor.hpp"

namespace onnxkit {

/// Per axis, the distance in elements between neighbours.
using Strides = std::vector<int64_t>;

Strides dense_strides(const Shape& shape);

/// The strides that read a tensor of shape `from` as if it were broadcast to `to`.
Strides broadcast_strides(const Shape& from, const Shape& to);

/// Steps `index` to the next position within `shape`; false once it has wrapped around to zero.
bool next_index(Ints& index, const Shape& shape);

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(items[axis]);
  return result;
}

/// Visits a shape in row-major order as a series of runs, each as long as the strides allow.
class Walker {
 public:
  static constexpr size_t kMaxOperands = 4;
  using PerOperand = std::array<int64_t, kMaxOperands>;

  /// Element `i` of a run lies at `offset[k] + i * step[k]` in operand `k`.
  struct Run {
    int64_t length;
    PerOperand offset;
    PerOperand step;

    int64_t at(size_t operand, int64_t i) const { return offset[operand] + i * step[operand]; }
  };

  /// Runs of one length, each `row_step` after the last.
  struct Block : Run {
    int64_t rows;
    PerOperand row_step;
  };

  Walker() = default;
  Walker(const Shape& shape, const std::vector<Strides>& operands);

  /// Starts anew, on dense operands that broadcast to the first. It reuses its memory.
  void broadcast(std::span<const Shape* const> operands);

  int64_t size() const { return size_; }
  void walk(FunctionRef<void(const Run&)> visit) const { walk(0, size_, visit); }
  /// Visits only the positions [first, last), so that threads can share a walk.
  void walk(int64_t first, int64_t last, FunctionRef<void(const Run&)> visit) const;

  /// The same in blocks of at most `most` elements, which spares short runs a call each.
  void walk_blocks(int64_t first, int64_t last, int64_t most,
                   FunctionRef<void(const Block&)> visit) const;

 private:
  PerOperand offsets_at(int64_t position) const;
  struct Axis {
    int64_t size;
    PerOperand stride;
  };
  /// Joins it with the last one if it continues that in every operand.
  void add_axis(const Axis& axis);

  std::vector<Axis> axes_;  // innermost first
  int64_t size_ = 0;
};

/// Where the elements of a box lie within a tensor.
struct Placement {
  Strides strides;
  int64_t offset = 0;
};

/// Copies a box of the given shape between two tensors of one type.
void copy_box(const Shape& box, const Tensor& from, const Placement& source, Tensor& to,
              const Placement& target);

/// Fills all of `to`, in order, from the elements of `from` that `source` picks.
void copy_strided(const Tensor& from, const Placement& source, Tensor& to);

/// Fills `to` with `from`, broadcast.
void broadcast_into(const Tensor& from, Tensor& to);

Tensor transposed(const Tensor& tensor, const Ints& order);

}  // namespace onnxkit
