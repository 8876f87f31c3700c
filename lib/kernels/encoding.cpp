// A panel of an integer encoding is a series of blocks, each for 32 rows of its 16 columns:
//
//     Int8   | 16 scales | row 0: 16 bytes | row 1 | ... | row 31 |
//     Int4   | 16 scales | rows 0 and 1: 16 bytes | ... | rows 30 and 31 |
//
// An even row has the low half of each byte. So a load of bytes always gives neighbouring columns,
// and widens to a vector without a shuffle.
#include "kernels/encoding.hpp"

#include <cstring>

#include "core/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/encoding.cpp"
#include <hwy/foreach_target.h>

#include "kernels/encoding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

template <Encoding Kind>
void widen_blocks(const char* stored, int64_t rows, float* out) {
  for (int64_t first = 0; first < rows; first += kScaleBlock, stored += StoredBlock<Kind>::kBytes) {
    const int64_t count = std::min(rows - first, kScaleBlock);
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      const StoredBlock<Kind> block{stored, column};
      const Vector scale = block.scale();
      float* to = out + first * kPanelWidth + column;
      const auto put = [&](int64_t row) { store(block.code(row) * scale, to + row * kPanelWidth); };
      for (int64_t pair = 0; pair < count / 2; ++pair) {
        put(2 * pair);
        put(2 * pair + 1);
      }
      if (count % 2 == 1) put(count - 1);
    }
  }
}

void widen_rows(Encoding encoding, const char* stored, int64_t rows, float* out) {
  if (encoding == Encoding::Float32) {
    std::memcpy(out, stored, panel_bytes(encoding, rows));
    return;
  }
  with_encoding(encoding, [&]<Encoding Kind>() { widen_blocks<Kind>(stored, rows, out); });
}

template <class Half>
void narrow_halves(const float* wide, int64_t rows, char* stored) {
  const hn::Rebind<Half, Lanes> half;
  for (int64_t i = 0; i < rows * kPanelWidth; i += kLanes) {
    hn::StoreU(hn::DemoteTo(half, load(wide + i)), half, reinterpret_cast<Half*>(stored) + i);
  }
}

using Block = std::array<Vector, kScaleBlock>;

Vector code_of(Vector x, Vector inverse_scale, float limit) {
  return clamp(hn::Round(x * inverse_scale), -limit, limit - 1);
}

/// Zero for a scale so small that it has no inverse.
Vector inverse_of(Vector scale) {
  return hn::IfThenElseZero(hn::Abs(scale) > splat(1e-37F), splat(1) / scale);
}

/// Codes run from -limit to limit - 1, so the extreme value goes to the longer side. Of a few
/// scales near that one, each column takes the one with the least squared error.
Vector best_scale(const Block& values, float limit) {
  Vector extreme = splat(0);
  for (const Vector x : values) extreme = hn::IfThenElse(hn::Abs(x) > hn::Abs(extreme), x, extreme);
  Vector best = extreme / splat(-limit);
  Vector least = splat(kInfinity);
  for (const float shift : {0.0F, -1.0F, -0.6F, -0.3F, 0.3F, 0.6F}) {
    const Vector scale = extreme / splat(-limit - shift);
    const Vector inverse = inverse_of(scale);
    Vector error = splat(0);
    for (const Vector x : values) {
      const Vector miss = code_of(x, inverse, limit) * scale - x;
      error = hn::MulAdd(miss, miss, error);
    }
    best = hn::IfThenElse(error < least, scale, best);
    least = hn::Min(error, least);
  }
  return best;
}

void narrow_blocks(Encoding encoding, const float* wide, int64_t rows, char* block) {
  const float limit = encoding == Encoding::Int8 ? 128 : 8;
  for (; rows > 0;
       rows -= kScaleBlock, block += panel_bytes(encoding, 1), wide += kScaleBlock * kPanelWidth) {
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      Block values;
      for (int64_t row = 0; row < kScaleBlock; ++row) {
        values[row] = row < rows ? load(wide + row * kPanelWidth + column) : splat(0);
      }
      const Vector scale = best_scale(values, limit);
      store(scale, reinterpret_cast<float*>(block) + column);
      const Vector inverse = inverse_of(scale);
      const auto code = [&](int64_t row) {
        return hn::ConvertTo(kInteger, code_of(values[row], inverse, limit));
      };
      auto* codes = reinterpret_cast<std::int8_t*>(block + kScaleBytes) + column;
      for (int64_t row = 0; row < kScaleBlock; codes += kPanelWidth) {
        auto bytes = code(row++);
        if (encoding == Encoding::Int4)
          bytes = (bytes & hn::Set(kInteger, 15)) | hn::ShiftLeft<4>(code(row++));
        hn::StoreU(hn::DemoteTo(kByte, bytes), kByte, codes);
      }
    }
  }
}

void narrow_rows(Encoding encoding, const float* wide, int64_t rows, char* stored) {
  if (encoding == Encoding::Float16) return narrow_halves<hwy::float16_t>(wide, rows, stored);
  if (encoding == Encoding::BFloat16) return narrow_halves<hwy::bfloat16_t>(wide, rows, stored);
  narrow_blocks(encoding, wide, rows, stored);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(widen_rows);
HWY_EXPORT(narrow_rows);

Panels encode(const PanelView& wide, Encoding encoding) {
  Panels narrow{{.depth = wide.depth, .columns = wide.columns, .encoding = encoding}};
  const std::shared_ptr<void> memory = allocate(narrow.byte_size());
  narrow.data = memory.get();
  narrow.owner = memory;
  for (int64_t panel = 0; panel < wide.panels(); ++panel) {
    HWY_DYNAMIC_DISPATCH(narrow_rows)(
        encoding, reinterpret_cast<const float*>(wide.at(panel)), wide.depth,
        static_cast<char*>(memory.get()) + panel * panel_bytes(encoding, wide.depth));
  }
  return narrow;
}

void widen(const PanelView& panels, int64_t panel, int64_t first_row, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(widen_rows)(panels.encoding, panels.at(panel, first_row), count, out);
}

void widen_column(const PanelView& panels, int64_t column, float* out) {
  std::array<float, kScaleBlock * kPanelWidth> block;
  for (int64_t first = 0; first < panels.depth; first += kScaleBlock) {
    const int64_t count = std::min(kScaleBlock, panels.depth - first);
    widen(panels, column / kPanelWidth, first, count, block.data());
    for (int64_t row = 0; row < count; ++row)
      *out++ = block[row * kPanelWidth + column % kPanelWidth];
  }
}

}  // namespace onnxkit
#endif
