#pragma once

#include <complex>
#include <span>
#include <vector>

#include "core/integer.hpp"

namespace onnxkit {

/// The discrete Fourier transform of one length, in O(n log n) for any n.
class Fourier {
 public:
  using Complex = std::complex<double>;

  explicit Fourier(int64_t length);

  /// In place. The inverse divides by the length.
  void transform(std::span<Complex> signal, bool inverse) const;

 private:
  void transform_power_of_two(std::span<Complex> signal) const;

  std::vector<Complex> roots_;
  /// Any other length becomes a convolution with a chirp (Bluestein).
  std::vector<Complex> chirp_, chirp_spectrum_;
};

}  // namespace onnxkit
