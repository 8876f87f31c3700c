// A byte is cheap to copy beside the products that it takes part in, so windows are gathered into
// rows, in bands that stay in the second-level cache.
#include "kernels/integer_images.hpp"
#include "kernels/integer_tiles.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_convolution.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// The runs are short, and a call to memcpy for each would cost more than the copy.
HWY_INLINE void copy_codes(const Code* from, int64_t count, Code* to) {
  const hn::ScalableTag<Code> bytes;
  const auto width = static_cast<int64_t>(hn::Lanes(bytes));
  for (; count >= width; count -= width, from += width, to += width)
    hn::StoreU(hn::LoadU(bytes, from), bytes, to);
  if (count > 0) hn::StoreN(hn::LoadN(bytes, from, count), bytes, to, count);
}

/// Writes the windows of the output pixels [first, last) as rows that lie `step` apart. They have
/// `width` channels, from `images.x` on.
void gather_windows(const CodeImages& images, int64_t width, int64_t first, int64_t last, Code* to,
                    int64_t step) {
  const WindowAxis columns = images.columns;
  const int64_t channels = images.channels;
  const auto zero = static_cast<Code>(images.quantiser.zero);
  const int64_t length = columns.kernel * width;
  const bool has_runs = columns.dilation == 1 && width == channels;
  for (int64_t count = 0; first < last; first += count, to += count * step) {
    const int64_t begin = first % columns.output;
    count = std::min(columns.output - begin, last - first);
    for (int64_t i = 0; i < images.window_rows(); ++i) {
      const Code* row = images.source_row(first / columns.output, i);
      Code* part = to + i * length;
      for (int64_t column = begin; column < begin + count; ++column, part += step) {
        const int64_t start = columns.source(column, 0);
        if (row != nullptr && has_runs && start >= 0 && start + columns.kernel <= columns.input) {
          copy_codes(row + start * channels, length, part);
          continue;
        }
        for (int64_t j = 0; j < columns.kernel; ++j) {
          const int64_t across = columns.source(column, j);
          if (row != nullptr && columns.covers(across)) {
            copy_codes(row + across * channels, width, part + j * width);
          } else {
            std::fill_n(part + j * width, width, zero);
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(gather_windows);

/// `count` groups from `first` on, as one whose filters are zero on each other's channels.
QuantisedMatrix joined(const QuantisedMatrix& all, int64_t groups, int64_t taps, int64_t first,
                       int64_t count) {
  const int64_t filters = all.codes.shape()[0] / groups;
  const int64_t width = all.codes.shape()[1] / taps;
  QuantisedMatrix part{
      .codes = uninitialized(all.codes.dtype(), {count * filters, taps * count * width})};
  Code* to = raw<Code>(part.codes);
  for (int64_t filter = first * filters; filter < (first + count) * filters; ++filter) {
    part.zeros.push_back(all.zeros[filter]);
    part.scales.push_back(all.scales[filter]);
    for (int64_t tap = 0; tap < taps; ++tap, to += count * width) {
      std::fill_n(to, count * width, static_cast<Code>(all.zeros[filter]));
      std::copy_n(raw<Code>(all.codes) + (filter * taps + tap) * width, width,
                  to + (filter / filters - first) * width);
    }
  }
  return part;
}

}  // namespace

std::vector<IntegerPanels> pack_groups(const QuantisedMatrix& filters, int64_t groups,
                                       int64_t taps) {
  if (groups == 1) return {pack_integers(filters)};
  const int64_t most = std::min(kPanelWidth / (filters.codes.shape()[0] / groups),
                                kMaxIntegerDepth / filters.codes.shape()[1]);
  int64_t together = std::max<int64_t>(most, 1);
  while (groups % together != 0) --together;
  std::vector<IntegerPanels> packed;
  for (int64_t first = 0; first < groups; first += together)
    packed.push_back(pack_integers(joined(filters, groups, taps, first, together)));
  return packed;
}

void convolve(const CodeImages& images, std::span<const IntegerPanels> groups,
              const IntegerResult& result, ThreadPool& pool) {
  constexpr int64_t kBandBytes = 192 << 10;
  const int64_t pixels = images.output_pixels();
  const int64_t group_count = std::ssize(groups);
  const int64_t width = images.channels / group_count;
  const int64_t filters = groups[0].columns;
  const int64_t step = round_up(groups[0].depth, kGroupDepth);
  const auto multiply_rows = [&](int64_t group, const Code* rows, int64_t row_step, int64_t first,
                                 int64_t count) {
    IntegerResult part = result.from((first * group_count + group) * filters);
    if (part.bias != nullptr) part.bias += group * filters;
    multiply({.rows = count,
              .a = rows,
              .a_step = row_step,
              .a_quantiser = images.quantiser,
              .b = &groups[group],
              .c = part,
              .c_step = group_count * filters},
             pool);
  };
  if (images.planes.is_pointwise() && images.rows.is_pointwise() && images.columns.is_pointwise() &&
      step == width) {
    return pool.run(group_count, [&](int64_t group) {
      multiply_rows(group, images.x + group * width, images.channels, 0, pixels);
    });
  }
  if (pixels == 0) return;
  // Each band reads all the filters, so with large ones the threads share the columns instead.
  const int64_t band_bytes = std::clamp(groups[0].codes.size(), kBandBytes, 4 * kBandBytes);
  int64_t bands = ceil_div(pixels, std::max<int64_t>(band_bytes / step, 1));
  if (bands > 1) bands = round_up(bands, pool.size());
  const int64_t height = round_up(ceil_div(pixels, bands), IntegerTile::kRows);
  pool.run(ceil_div(pixels, height) * group_count, [&](int64_t task) {
    thread_local Scratch scratch;
    const int64_t group = task % group_count;
    const int64_t first = task / group_count * height;
    const int64_t count = std::min(height, pixels - first);
    CodeImages own = images;
    own.x += group * width;
    Code* rows = scratch.array_of<Code>(count * step).data();
    pool.split(count, step / 4, [&](int64_t from, int64_t to) {
      HWY_DYNAMIC_DISPATCH(gather_windows)(own, width, first + from, first + to, rows + from * step,
                                           step);
    });
    multiply_rows(group, rows, step, first, count);
  });
}

}  // namespace onnxkit
#endif
