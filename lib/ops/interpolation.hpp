// Resize along one axis: which input positions make each output position.
#pragma once

#include "graph/graph.hpp"
#include "kernels/resample.hpp"

namespace onnxkit {

struct ResizedAxis {
  int64_t input, output;
  /// The input's length times the scale, which need not be whole.
  double exact_output;
  double roi_start = 0, roi_end = 1;
};

/// Opset 10 and Upsample have a mode and scales, and nothing else.
inline bool is_legacy_resize(const Node& node) { return node.opset < 11 || node.op == "Upsample"; }

/// A Resize node's attributes.
class Interpolation {
 public:
  /// Refuses values that the specification does not have.
  explicit Interpolation(const Node& node);

  bool is_nearest() const { return mode_ == Mode::Nearest; }
  bool crops() const { return mapping_ == Mapping::Crop; }
  Resampling along(const ResizedAxis& axis) const;

 private:
  enum class Mode : std::uint8_t { Nearest, Linear, Cubic };
  enum class Mapping : std::uint8_t {
    HalfPixel,
    Symmetric,
    PyTorch,
    AlignCorners,
    Asymmetric,
    Crop,
    HalfPixelForNearest
  };
  enum class Rounding : std::uint8_t { HalfDown, HalfUp, Down, Up };

  double source_of(int64_t position, const ResizedAxis& axis) const;
  double nearest_to(double source, const ResizedAxis& axis) const;
  double weight_at(double distance) const;
  void add_taps(double source, const ResizedAxis& axis, std::vector<Resampling::Tap>& taps) const;

  bool legacy_;
  Mode mode_;
  Mapping mapping_;
  Rounding rounding_;
  bool antialias_, exclude_outside_;
  double cubic_a_, extrapolation_;
};

}  // namespace onnxkit
