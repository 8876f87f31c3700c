// Interpolation at scattered points. Where each reads is worked out once, and serves every channel.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/integer.hpp"

namespace onnxkit {

template <class T>
class PointSamples {
 public:
  struct Tap {
    int64_t source;
    T weight;
  };

  void clear() {
    used_ = 0;
    ends_.clear();
  }

  /// Room for the next point's taps. `end_point` says how many it has.
  Tap* begin_point(int64_t most) {
    if (std::ssize(taps_) < used_ + most) taps_.resize(2 * (used_ + most));
    return taps_.data() + used_;
  }
  void end_point(int64_t count) { ends_.push_back(used_ += count); }

  std::span<const Tap> taps_of(int64_t point) const {
    return {taps_.data() + (point > 0 ? ends_[point - 1] : 0), taps_.data() + ends_[point]};
  }

  /// Each point's weighted sum, for planes that lie `x_step` and `y_step` apart.
  void apply(const T* x, int64_t x_step, T* y, int64_t y_step, int64_t planes) const {
    for (; planes >= 4; planes -= 4, x += 4 * x_step, y += 4 * y_step)
      apply<4>(x, x_step, y, y_step);
    if (planes == 3) apply<3>(x, x_step, y, y_step);
    if (planes == 2) apply<2>(x, x_step, y, y_step);
    if (planes == 1) apply<1>(x, x_step, y, y_step);
  }

 private:
  /// Several planes share the reading of a tap, and their sums do not wait for one another.
  template <int Planes>
  void apply(const T* x, int64_t x_step, T* y, int64_t y_step) const {
    const Tap* tap = taps_.data();
    for (const int64_t end : ends_) {
      std::array<T, Planes> sums{};
      for (; tap != taps_.data() + end; ++tap) {
        for (int plane = 0; plane < Planes; ++plane)
          sums[plane] += tap->weight * x[plane * x_step + tap->source];
      }
      for (int plane = 0; plane < Planes; ++plane) y[plane * y_step] = sums[plane];
      ++y;
    }
  }

  std::vector<Tap> taps_;
  int64_t used_ = 0;
  std::vector<int64_t> ends_;
};

}  // namespace onnxkit
