// Channels-last layers with their data, and what a plain double-precision loop makes of them.
#pragma once

#include <vector>

#include "kernels/convolution.hpp"

namespace onnxkit::test {

struct LayerSizes {
  int64_t batch = 1;
  int64_t inputs = 1, outputs = 1, groups = 1;
  /// Their `output` is worked out from the rest.
  std::vector<WindowAxis> axes;
  /// Whether the layer leads from the window's output to its input.
  bool transposed = false;
};

/// One output before bias and residual.
struct PlainSum {
  double value = 0;
  /// The sum of the terms' magnitudes, to which the error of a float32 sum is proportional.
  double size = 0;

  void add(double term);
};

PlainSum plain_dot(const float* a, const float* b, int64_t length);

/// Seeded values in [-1, 1).
Tensor noise(Shape shape, unsigned seed);

struct PlainLayer {
  explicit PlainLayer(const LayerSizes& given);

  /// Without bias, residual or activation.
  ImageLayer layer();
  std::vector<Panels> packed_groups() const;
  std::vector<PlainSum> sums() const;

  LayerSizes sizes;
  Window window;
  /// The filters are as ONNX has them, with their taps on one axis. y starts as NaN.
  Tensor x, filters, y;
};

/// Calls `visit(position, tap, source)` for each tap of each window that lies within the input.
void for_each_tap(const Window& window, FunctionRef<void(int64_t, int64_t, int64_t)> visit);

/// The largest error as a share of its sum's size. It is infinite if a sum of zeros is not zero, or
/// if an infinity or a NaN is on one side alone.
double worst_error(const Tensor& y, const std::vector<PlainSum>& sums);

/// Gives the layer a bias, a residual that lies in y itself, and a leaky ReLU, and the sums too.
/// Returns the bias, which must outlive the layer.
Tensor add_epilogue(ImageLayer& layer, std::vector<PlainSum>& sums);

}  // namespace onnxkit::test
