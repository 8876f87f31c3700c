#include "kernels/resample.hpp"

namespace onnxkit {
namespace {

template <class T>
void mix_rows(std::span<const Resampling::Tap> taps, const T* x, int64_t length, T* y) {
  // Two taps at a time, so that linear interpolation is a single pass.
  for (size_t i = 0; i < taps.size(); i += 2) {
    const T* a = x + taps[i].source * length;
    const auto a_weight = static_cast<T>(taps[i].weight);
    if (i + 1 == taps.size()) {
      for (int64_t j = 0; j < length; ++j) y[j] = (i == 0 ? 0 : y[j]) + a_weight * a[j];
      return;
    }
    const T* b = x + taps[i + 1].source * length;
    const auto b_weight = static_cast<T>(taps[i + 1].weight);
    for (int64_t j = 0; j < length; ++j)
      y[j] = (i == 0 ? 0 : y[j]) + a_weight * a[j] + b_weight * b[j];
  }
}

}  // namespace

template <class T>
void resample(const Resampling& resampling, AxisSplit split, const T* x, T* y, ThreadPool& pool) {
  const int64_t size = resampling.size();
  pool.split(split.outer * size, split.inner, [&](int64_t first, int64_t last) {
    const T* block = x + first / size * split.size * split.inner;
    for (int64_t row = first, position = first % size; row < last; ++row) {
      const std::span taps(resampling.taps.data() + resampling.starts[position],
                           resampling.taps.data() + resampling.starts[position + 1]);
      if (taps.empty()) {
        std::fill_n(y + row * split.inner, split.inner, static_cast<T>(resampling.outside));
      } else if (split.inner == 1) {
        T sum = 0;
        for (const auto& tap : taps) sum += static_cast<T>(tap.weight) * block[tap.source];
        y[row] = sum;
      } else {
        mix_rows(taps, block, split.inner, y + row * split.inner);
      }
      if (++position == size) {
        position = 0;
        block += split.size * split.inner;
      }
    }
  });
}

template <class T>
void resample_planes(const Resampling& down, const Resampling& across, AxisSplit split, const T* x,
                     T* y, ThreadPool& pool) {
  const int64_t width = across.size();
  pool.split(split.outer * down.size(), 8 * width, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const T* plane = x + row / down.size() * split.size * split.inner;
      T* out = y + row * width;
      std::fill_n(out, width, 0);
      for (int64_t k = down.starts[row % down.size()]; k < down.starts[row % down.size() + 1];
           ++k) {
        const T* line = plane + down.taps[k].source * split.inner;
        const Resampling::Tap* tap = across.taps.data();
        for (int64_t i = 0; i < width; ++i) {
          double sum = 0;
          for (; tap != across.taps.data() + across.starts[i + 1]; ++tap)
            sum += tap->weight * line[tap->source];
          out[i] += static_cast<T>(down.taps[k].weight * sum);
        }
      }
    }
  });
}

template void resample_planes(const Resampling&, const Resampling&, AxisSplit, const float*, float*,
                              ThreadPool&);
template void resample_planes(const Resampling&, const Resampling&, AxisSplit, const double*,
                              double*, ThreadPool&);
template void resample(const Resampling&, AxisSplit, const float*, float*, ThreadPool&);
template void resample(const Resampling&, AxisSplit, const double*, double*, ThreadPool&);

}  // namespace onnxkit
