#include "kernels/resample.hpp"

#include "core/vectorised.hpp"
#include "kernels/scratch.hpp"
#include "kernels/stretch_rows.hpp"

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

/// Along the last axis. The rows share the work of finding each position's taps.
template <int64_t Rows, class T>
void mix_within_rows(const Resampling& resampling, const T* x, int64_t length, T* y) {
  const int64_t size = resampling.size();
  const Resampling::Tap* tap = resampling.taps.data();
  for (int64_t i = 0; i < size; ++i) {
    const Resampling::Tap* end = resampling.taps.data() + resampling.starts[i + 1];
    std::array<T, Rows> sums;
    sums.fill(tap == end ? static_cast<T>(resampling.outside) : 0);
    for (; tap != end; ++tap) {
      for (int64_t row = 0; row < Rows; ++row)
        sums[row] += static_cast<T>(tap->weight) * x[row * length + tap->source];
    }
    for (int64_t row = 0; row < Rows; ++row) y[row * size + i] = sums[row];
  }
}

constexpr int64_t kRowsAtOnce = 8;

template <class T>
void mix_within_rows(const Resampling& resampling, int64_t rows, const T* x, int64_t length, T* y) {
  const int64_t size = resampling.size();
  int64_t row = 0;
  for (; row + kRowsAtOnce <= rows; row += kRowsAtOnce)
    mix_within_rows<kRowsAtOnce>(resampling, x + row * length, length, y + row * size);
  for (; row < rows; ++row)
    mix_within_rows<1>(resampling, x + row * length, length, y + row * size);
}

/// The rows [first, last) of the result, counted through all blocks. `y` is where the first goes.
template <class T>
void mix_whole_rows(const Resampling& resampling, AxisSplit split, const T* x, int64_t first,
                    int64_t last, T* y) {
  const int64_t size = resampling.size();
  const T* block = x + first / size * split.size * split.inner;
  for (int64_t row = first, position = first % size; row < last; ++row, y += split.inner) {
    const std::span taps(resampling.taps.data() + resampling.starts[position],
                         resampling.taps.data() + resampling.starts[position + 1]);
    if (taps.empty()) {
      std::fill_n(y, split.inner, static_cast<T>(resampling.outside));
    } else {
      vectorised([=] { mix_rows(taps, block, split.inner, y); });
    }
    if (++position == size) {
      position = 0;
      block += split.size * split.inner;
    }
  }
}

/// Reads only the pixels that count.
template <class T>
void mix_few_pixels(const Resampling& down, const Resampling& across, AxisSplit split, const T* x,
                    int64_t row, T* y) {
  const T* plane = x + row / down.size() * split.size * split.inner;
  std::fill_n(y, across.size(), 0);
  for (int64_t k = down.starts[row % down.size()]; k < down.starts[row % down.size() + 1]; ++k) {
    const T* line = plane + down.taps[k].source * split.inner;
    const Resampling::Tap* tap = across.taps.data();
    for (int64_t i = 0; i < across.size(); ++i) {
      double sum = 0;
      for (; tap != across.taps.data() + across.starts[i + 1]; ++tap)
        sum += tap->weight * line[tap->source];
      y[i] += static_cast<T>(down.taps[k].weight * sum);
    }
  }
}

}  // namespace

template <class T>
void resample(const Resampling& resampling, AxisSplit split, const T* x, T* y, ThreadPool& pool) {
  const int64_t size = resampling.size();
  if (split.inner > 1) {
    return pool.split(split.outer * size, split.inner, [&](int64_t first, int64_t last) {
      mix_whole_rows(resampling, split, x, first, last, y + first * split.inner);
    });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (stretch_rows(resampling, split, x, y, pool)) return;
  }
  pool.split(split.outer, 2 * size, [&](int64_t first, int64_t last) {
    mix_within_rows(resampling, last - first, x + first * split.size, split.size, y + first * size);
  });
}

template <class T>
void resample_planes(const Resampling& down, const Resampling& across, AxisSplit split, const T* x,
                     T* y, ThreadPool& pool) {
  const int64_t width = across.size();
  const bool skips_most = 8 * std::ssize(across.taps) <= split.inner;
  pool.split(split.outer * down.size(), 8 * width, [&](int64_t row, int64_t last) {
    thread_local Scratch scratch;
    for (; skips_most && row < last; ++row)
      mix_few_pixels(down, across, split, x, row, y + row * width);
    for (; row < last; row += kRowsAtOnce) {
      const int64_t rows = std::min(kRowsAtOnce, last - row);
      T* band = scratch.array_of<T>(rows * split.inner).data();
      mix_whole_rows(down, split, x, row, row + rows, band);
      mix_within_rows(across, rows, band, split.inner, y + row * width);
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
