#include "kernels/pack_halves.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "core/cast.hpp"
#include "core/files.hpp"
#include "core/function_ref.hpp"
#include "core/memory.hpp"
#include "kernels/pack.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kHalfBytes = 2;
constexpr int64_t kRowBytes = kPanelWidth * kHalfBytes;

/// Visits [0, count) in bands of whole `step`s. A file's pages are given back after each band, so
/// that a large weight is never in memory twice.
void for_each_band(const Bytes& source, int64_t count, int64_t step,
                   FunctionRef<void(int64_t, int64_t)> visit) {
  constexpr int64_t kBandBytes = 1 << 20;
  const int64_t item_bytes = source.size() / count;
  const int64_t band = round_up(ceil_div(kBandBytes, item_bytes), step);
  for (int64_t first = 0; first < count; first += band) {
    const int64_t last = std::min(first + band, count);
    const Bytes in_use = borrowed(source.slice(first * item_bytes, (last - first) * item_bytes));
    visit(first, last);
  }
}

/// The source has one row after another.
void copy_rows(const Bytes& source, const PanelView& form, char* panels) {
  for_each_band(source, form.depth, 1, [&](int64_t first, int64_t last) {
    for (int64_t column = 0; column < form.columns; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, form.columns - column);
      for (int64_t row = first; row < last; ++row) {
        std::memcpy(panels + column * form.depth * kHalfBytes + row * kRowBytes,
                    &source.view[(row * form.columns + column) * kHalfBytes], width * kHalfBytes);
      }
    }
  });
}

/// The source has one column after another, each as [channel, tap]. Rows count as [tap, channel].
void copy_columns(const Bytes& source, const PanelView& form, int64_t channels, char* panels) {
  const int64_t taps = form.depth / channels;
  const int64_t column_bytes = form.depth * kHalfBytes;
  for_each_band(source, form.columns, kPanelWidth, [&](int64_t first, int64_t last) {
    for (int64_t column = first; column < last; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, last - column);
      char* to = panels + column * column_bytes;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const char* from = &source.view[column * column_bytes + tap * kHalfBytes];
        for (int64_t c = 0; c < channels; ++c, from += taps * kHalfBytes, to += kRowBytes) {
          for (int64_t i = 0; i < width; ++i)
            std::memcpy(to + i * kHalfBytes, from + i * column_bytes, kHalfBytes);
        }
      }
    }
  });
}

std::shared_ptr<const void> pack_halves(const Weight& weight, Packing packing) {
  const Bytes source = weight.bytes();
  const PanelView form = panel_form(weight.shape(), packing);
  const std::shared_ptr<void> memory = allocate(form.byte_size());
  char* panels = static_cast<char*>(memory.get());
  const int64_t one_panel = panel_bytes(form.encoding, form.depth);
  if (form.columns % kPanelWidth != 0)
    std::memset(panels + form.byte_size() - one_panel, 0, one_panel);
  if (packing.axis == ColumnAxis::Last) {
    copy_rows(source, form, panels);
  } else {
    const int64_t channels = packing.axis == ColumnAxis::First ? weight.shape()[1] : form.depth;
    copy_columns(source, form, channels, panels);
  }
  return memory;
}

/// A table that is also the last layer's matrix is asked for twice, and must be held once.
struct SharedPanels {
  std::mutex mutex;
  std::weak_ptr<const void> memory;
};

}  // namespace

Weight packed_halves(const Weight& weight, ColumnAxis axis) {
  const Packing packing{
      .axis = axis,
      .encoding = weight.dtype() == DType::Float16 ? Encoding::Float16 : Encoding::BFloat16};
  const auto load = [=] { return cast(weight.load(), DType::Float32); };
  const auto fetch = [=, shared = std::make_shared<SharedPanels>()] {
    const std::scoped_lock lock(shared->mutex);
    Panels panels{panel_form(weight.shape(), packing), shared->memory.lock()};
    if (panels.owner == nullptr) shared->memory = panels.owner = pack_halves(weight, packing);
    panels.data = panels.owner.get();
    return panels;
  };
  return Weight::computed(DType::Float32, weight.shape(), load).with_panels(packing, fetch);
}

}  // namespace onnxkit
