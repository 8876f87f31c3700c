#include "kernels/fourier.hpp"

#include <bit>
#include <numbers>

namespace onnxkit {
namespace {

using Complex = Fourier::Complex;

/// exp(-2 pi i k / n), exact at the quarter turns.
Complex root(int64_t k, int64_t n) {
  constexpr std::array<Complex, 4> kQuarters = {{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  return 4 * k % n == 0 ? kQuarters[4 * k / n % 4]
                        : std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) /
                                              static_cast<double>(n));
}

/// The operator would call the library for every product, to repair infinities.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

}  // namespace

Fourier::Fourier(int64_t length) {
  require(length > 0 && length <= 1 << 26, "a transform cannot have the length {}", length);
  const bool is_power = std::has_single_bit<std::uint64_t>(length);
  const int64_t size =
      is_power ? length : static_cast<int64_t>(std::bit_ceil<std::uint64_t>(2 * length - 1));
  for (int64_t k = 0; k < size / 2; ++k) roots_.push_back(root(k, size));
  if (is_power) return;
  chirp_spectrum_.resize(size);
  for (int64_t k = 0; k < length; ++k) {
    chirp_.push_back(root(k * k % (2 * length), 2 * length));
    chirp_spectrum_[k] = chirp_spectrum_[(size - k) % size] = std::conj(chirp_[k]);
  }
  transform_power_of_two(chirp_spectrum_);
}

void Fourier::transform_power_of_two(std::span<Complex> signal) const {
  const size_t size = signal.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    reversed ^= size - (size >> (std::countr_zero(i) + 1));
    if (i < reversed) std::swap(signal[i], signal[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    for (size_t start = 0; start < size; start += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex odd = times(signal[start + half + k], roots_[k * (size / 2 / half)]);
        signal[start + half + k] = signal[start + k] - odd;
        signal[start + k] += odd;
      }
    }
  }
}

void Fourier::transform(std::span<Complex> signal, bool inverse) const {
  // The inverse is the forward transform between two conjugations.
  for (Complex& x : signal) x = inverse ? std::conj(x) : x;
  if (chirp_.empty()) {
    transform_power_of_two(signal);
  } else {
    std::vector<Complex> work(chirp_spectrum_.size());
    for (size_t k = 0; k < signal.size(); ++k) work[k] = times(signal[k], chirp_[k]);
    transform_power_of_two(work);
    for (size_t k = 0; k < work.size(); ++k)
      work[k] = std::conj(times(work[k], chirp_spectrum_[k]));
    transform_power_of_two(work);
    for (size_t k = 0; k < signal.size(); ++k)
      signal[k] = times(std::conj(work[k]), chirp_[k]) / static_cast<double>(work.size());
  }
  for (Complex& x : signal) x = inverse ? std::conj(x) / static_cast<double>(signal.size()) : x;
}

}  // namespace onnxkit
