#include "ops/nearest.hpp"

#include <cstring>

#include "core/cast.hpp"
#include "core/vectorised.hpp"
#include "ops/copies.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kOutside = -1;

int64_t source_of(const Resampling& resampling, int64_t position) {
  const int64_t tap = resampling.starts[position];
  return tap == resampling.starts[position + 1] ? kOutside : resampling.taps[tap].source;
}

/// Whether each position is taken twice, as most models do when they scale up.
bool doubles(const Resampling& resampling, int64_t size) {
  int64_t position = 0;
  const auto fits = [&](const Resampling::Tap& tap) { return tap.source == position++ / 2; };
  return resampling.size() == 2 * size && std::ssize(resampling.taps) == 2 * size &&
         std::ranges::all_of(resampling.taps, fits);
}

template <class T>
void double_row(const T* x, int64_t width, T* y) {
  vectorised([=] {
    for (int64_t i = 0; i < width; ++i) {
      BitsOf<T> bits = 0;
      std::memcpy(&bits, x + i, sizeof bits);
      std::memcpy(y + 2 * i, &bits, sizeof bits);
      std::memcpy(y + 2 * i + 1, &bits, sizeof bits);
    }
  });
}

/// Made only if needed, since not every type can hold it.
Tensor outside_of(const Resampling& resampling, DType dtype) {
  const bool extrapolates = std::ssize(resampling.taps) < resampling.size();
  return extrapolates ? cast(scalar_of(resampling.outside), dtype) : Tensor();
}

template <class T>
class RowPicker {
 public:
  RowPicker(const Resampling& resampling, int64_t width, int64_t channels, DType dtype)
      : resampling_(resampling),
        channels_(channels),
        outside_(outside_of(resampling, dtype)),
        doubles_(channels == 1 && doubles(resampling, width)) {}

  void operator()(const T* x, T* y) const {
    if constexpr (sizeof(T) <= sizeof(int64_t)) {
      if (doubles_) return double_row(x, resampling_.size() / 2, y);
    }
    for (int64_t i = 0; i < resampling_.size(); ++i, y += channels_) {
      if (const int64_t source = source_of(resampling_, i); source == kOutside) {
        std::fill_n(y, channels_, *raw<T>(outside_));
      } else if (channels_ == 1) {
        *y = x[source];
      } else {
        std::copy_n(x + source * channels_, channels_, y);
      }
    }
  }

 private:
  const Resampling& resampling_;
  int64_t channels_;
  Tensor outside_;
  bool doubles_;
};

}  // namespace

void pick_nearest(const Resampling& resampling, AxisSplit split, DType dtype, const void* x,
                  void* y, ThreadPool& pool) {
  const int64_t inputs = split.size * split.inner;
  const int64_t outputs = resampling.size() * split.inner;
  dispatch_width(dtype, [&]<class T>() {
    const RowPicker<T> pick(resampling, split.size, split.inner, dtype);
    pool.split(split.outer, outputs, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row)
        pick(static_cast<const T*>(x) + row * inputs, static_cast<T*>(y) + row * outputs);
    });
  });
}

void pick_nearest(const NearestPlanes& sizes, DType dtype, const void* x, void* y,
                  ThreadPool& pool) {
  const int64_t inputs = sizes.width * sizes.channels;
  const int64_t outputs = sizes.across.size() * sizes.channels;
  const int64_t height = sizes.down.size();
  const Tensor outside = outside_of(sizes.down, dtype);
  dispatch_width(dtype, [&]<class T>() {
    const RowPicker<T> pick(sizes.across, sizes.width, sizes.channels, dtype);
    pool.split(sizes.planes * height, outputs, [&](int64_t first, int64_t last) {
      const T* plane = static_cast<const T*>(x) + first / height * sizes.height * inputs;
      const T* picked = nullptr;
      T* to = static_cast<T*>(y) + first * outputs;
      for (int64_t left = last - first, row = first % height; left > 0; --left, to += outputs) {
        const int64_t source = source_of(sizes.down, row);
        const T* from = source == kOutside ? nullptr : plane + source * inputs;
        if (from == nullptr) {
          std::fill_n(to, outputs, *raw<T>(outside));
        } else if (from == picked) {
          std::copy_n(to - outputs, outputs, to);
        } else {
          pick(from, to);
        }
        picked = from;
        if (++row == height) std::tie(row, plane) = std::pair(0, plane + sizes.height * inputs);
      }
    });
  });
}

}  // namespace onnxkit
