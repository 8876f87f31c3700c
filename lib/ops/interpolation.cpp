#include "ops/interpolation.hpp"

#include <cmath>

#include "ops/choice.hpp"

namespace onnxkit {

Interpolation::Interpolation(const Node& node)
    : legacy_(is_legacy_resize(node)),
      mode_(choice<Mode>(node, "mode", {"nearest", "linear", "cubic"})),
      mapping_(legacy_ ? Mapping::Asymmetric
                       : choice<Mapping>(node, "coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric",
                                          "pytorch_half_pixel", "align_corners", "asymmetric",
                                          "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
      rounding_(choice<Rounding>(node, "nearest_mode",
                                 {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      antialias_(node.flag("antialias")),
      exclude_outside_(node.flag("exclude_outside")),
      cubic_a_(node.real("cubic_coeff_a", -0.75F)),
      extrapolation_(node.real("extrapolation_value", 0)) {}

double Interpolation::source_of(int64_t position, const ResizedAxis& axis) const {
  // Multiplying before dividing keeps whole results whole.
  const auto unscaled = [&](double x) { return x * axis.input / axis.exact_output; };
  const double centre = position + 0.5;
  const double last = axis.input - 1;
  switch (mapping_) {
    case Mapping::HalfPixel:
      return unscaled(centre) - 0.5;
    case Mapping::Symmetric:
      return (axis.input - unscaled(axis.output)) / 2 + unscaled(centre) - 0.5;
    case Mapping::PyTorch:
      return axis.output > 1 ? unscaled(centre) - 0.5 : 0;
    case Mapping::AlignCorners:
      return axis.output > 1 ? position * last / (axis.output - 1) : 0;
    case Mapping::Asymmetric:
      return unscaled(position);
    case Mapping::HalfPixelForNearest:
      return unscaled(centre);
    case Mapping::Crop:
      break;
  }
  if (axis.output == 1) return (axis.roi_start + axis.roi_end) * last / 2;
  return axis.roi_start * last +
         position * (axis.roi_end - axis.roi_start) * last / (axis.output - 1);
}

double Interpolation::nearest_to(double source, const ResizedAxis& axis) const {
  // Scales are float32: a third is 0.33333334, and position 1 must still map to 3, not
  // to 2.9999999.
  if (axis.exact_output != static_cast<double>(axis.output)) source = static_cast<float>(source);
  if (legacy_) return axis.output < axis.input ? std::ceil(source) : std::floor(source);
  switch (rounding_) {
    case Rounding::HalfDown:
      return std::ceil(source - 0.5);
    case Rounding::HalfUp:
      return std::floor(source + 0.5);
    case Rounding::Down:
      return std::floor(source);
    case Rounding::Up:
      break;
  }
  return std::ceil(source);
}

double Interpolation::weight_at(double distance) const {
  if (mode_ == Mode::Linear) return std::max(1 - distance, 0.0);
  // Keys' cubic convolution.
  if (distance <= 1) return ((cubic_a_ + 2) * distance - (cubic_a_ + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * cubic_a_ : 0;
}

void Interpolation::add_taps(double source, const ResizedAxis& axis,
                             std::vector<Resampling::Tap>& taps) const {
  const auto clamped = [&](double index) {
    return static_cast<int64_t>(std::clamp<double>(index, 0, axis.input - 1));
  };
  if (is_nearest()) return taps.push_back({clamped(nearest_to(source, axis)), 1});

  const double stretch = antialias_ ? std::max(axis.input / axis.exact_output, 1.0) : 1;
  const double reach = (mode_ == Mode::Linear ? 1 : 2) * stretch;
  const size_t first = taps.size();
  double total = 0;
  for (auto index = static_cast<int64_t>(std::ceil(source - reach)); index <= source + reach;
       ++index) {
    const double weight = weight_at(std::abs(index - source) / stretch);
    if (weight == 0 || (exclude_outside_ && clamped(index) != index)) continue;
    taps.push_back({clamped(index), weight});
    total += weight;
  }
  for (Resampling::Tap& tap : std::span(taps).subspan(first)) tap.weight /= total;
}

Resampling Interpolation::along(const ResizedAxis& axis) const {
  Resampling resampling{.outside = extrapolation_};
  for (int64_t position = 0; position < axis.output; ++position) {
    double source = source_of(position, axis);
    // The region is given in float32, whose rounding must not push its last sample outside.
    if (crops()) source = static_cast<float>(source);
    if (!crops() || (source >= 0 && source <= axis.input - 1))
      add_taps(source, axis, resampling.taps);
    resampling.starts.push_back(std::ssize(resampling.taps));
  }
  return resampling;
}

}  // namespace onnxkit
