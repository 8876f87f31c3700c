#include "kernels/code_windows.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

void take_largest(const CodeImages& images, Code* y, int64_t first, int64_t last) {
  const hn::ScalableTag<Code> bytes;
  const int64_t channels = images.channels;
  for_each_window(images, 0, first, last, [=](const CodeWindows& windows) {
    for (int64_t i = 0; i < windows.count; ++i) {
      for (int64_t c = 0; c < channels; c += static_cast<int64_t>(hn::Lanes(bytes))) {
        auto largest = hn::Zero(bytes);
        for (size_t tap = 0; tap < windows.taps.size(); ++tap) {
          const Code* codes = windows.taps[tap] + i * windows.steps[tap] + c;
          largest = hn::Max(largest, hn::LoadN(bytes, codes, channels - c));
        }
        hn::StoreN(largest, bytes, y + (windows.pixel + i) * channels + c, channels - c);
      }
    }
  });
}

void average_windows(const CodeImages& images, bool counts_padding, Quantiser to, Code* y,
                     int64_t first, int64_t last) {
  const CodeWriter writer(to);
  const int64_t channels = images.channels;
  const Quantiser from = images.quantiser;
  for_each_window(images, from.zero, first, last, [=](const CodeWindows& windows) {
    const int64_t taps = std::ssize(windows.taps);
    const int64_t size = counts_padding ? taps : taps - std::ranges::count(windows.steps, 0);
    const Vector factor = splat(from.scale / to.scale / static_cast<float>(size));
    for (int64_t i = 0; i < windows.count; ++i) {
      for_each_vector(channels, [&](int64_t c, int64_t count) {
        Vector sum = splat(static_cast<float>(-taps * from.zero));
        for (int64_t tap = 0; tap < taps; ++tap)
          sum = sum + load_codes(windows.taps[tap] + i * windows.steps[tap] + c, count);
        writer.store(sum * factor, y + (windows.pixel + i) * channels + c, count);
      });
    }
  });
}

/// Some neighbouring channels of one image.
void average_channels(const CodeImages& images, const Code* x, int64_t width, int64_t pixels,
                      Quantiser to, Code* y) {
  thread_local Scratch scratch;
  const std::span<int64_t> sums = scratch.array_of<int64_t>(width);
  std::ranges::fill(sums, -pixels * images.quantiser.zero);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, x += images.channels)
    std::transform(x, x + width, sums.begin(), sums.begin(), std::plus());
  const double factor = double{images.quantiser.scale} / to.scale / static_cast<double>(pixels);
  std::ranges::transform(sums, y, [&](int64_t sum) {
    const double steps = std::rint(static_cast<double>(sum) * factor);
    return static_cast<Code>(std::clamp(steps + to.zero, 0.0, 255.0));
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(take_largest);
HWY_EXPORT(average_windows);
HWY_EXPORT(average_channels);

void max_pool(const CodeImages& images, Code* y, ThreadPool& pool) {
  pool.split(images.output_pixels(), images.channels, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(take_largest)(images, y, first, last);
  });
}

void average_pool(const CodeImages& images, bool counts_padding, Quantiser to, Code* y,
                  ThreadPool& pool) {
  pool.split(images.output_pixels(), images.channels, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(average_windows)(images, counts_padding, to, y, first, last);
  });
}

void average_images(const CodeImages& images, int64_t pixels, Quantiser to, Code* y,
                    ThreadPool& pool) {
  // Threads share no cache line.
  const int64_t lines = ceil_div(images.channels, kAlignment);
  pool.split(images.batch * lines, pixels * kAlignment, [&](int64_t first, int64_t last) {
    for (; first < last; ++first) {
      const int64_t image = first / lines;
      const int64_t channel = first % lines * kAlignment;
      HWY_DYNAMIC_DISPATCH(average_channels)(
          images, images.x + image * pixels * images.channels + channel,
          std::min<int64_t>(kAlignment, images.channels - channel), pixels, to,
          y + image * images.channels + channel);
    }
  });
}

}  // namespace onnxkit
#endif
