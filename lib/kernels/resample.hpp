#pragma once

#include <vector>

#include "core/tensor.hpp"
#include "kernels/thread_pool.hpp"

namespace onnxkit {

/// Along one axis, each output position is a weighted sum of a few input positions.
struct Resampling {
  struct Tap {
    int64_t source;
    double weight;
  };
  /// Position `i` has the taps [starts[i], starts[i + 1]). One that has none takes `outside`.
  std::vector<int64_t> starts{0};
  std::vector<Tap> taps;
  double outside = 0;

  int64_t size() const { return std::ssize(starts) - 1; }
};

/// For float and double. `split` describes `x` around the axis.
template <class T>
void resample(const Resampling& resampling, AxisSplit split, const T* x, T* y, ThreadPool& pool);

/// The last two axes of each plane at once, so that what lies between stays in the cache. Each
/// position must have a tap.
template <class T>
void resample_planes(const Resampling& down, const Resampling& across, AxisSplit split, const T* x,
                     T* y, ThreadPool& pool);

}  // namespace onnxkit
