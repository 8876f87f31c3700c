// Moving elements of up to eight bytes, of any type, at the speed of memory.
#pragma once

#include "core/strided.hpp"
#include "kernels/thread_pool.hpp"

namespace onnxkit {

/// y[column * y_step + row] = x[row * x_step + column]
void transpose(const float* x, int64_t x_step, float* y, int64_t y_step, int64_t rows,
               int64_t columns);

/// A copy between two strided boxes, prepared once.
class BoxCopy {
 public:
  BoxCopy(Shape box, const Placement& source, const Placement& target);
  void run(const Tensor& source, Tensor& target, ThreadPool& pool) const;

 private:
  /// Two axes that swap their roles as the innermost, taken out of the walk.
  struct Plane {
    int64_t rows = 1, columns = 1, source_step = 0, target_step = 0;
  };

  static Plane take_plane(Shape& box, const Strides& source, const Strides& target);

  int64_t source_offset_, target_offset_;
  Plane plane_;
  Walker walker_;
};

}  // namespace onnxkit
