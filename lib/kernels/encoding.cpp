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

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<std::int8_t, Lanes> kByte;
constexpr int64_t kScaleBytes = kPanelWidth * sizeof(float);

template <class Half>
void widen_halves(const char* stored, int64_t rows, float* out) {
  const auto* halves = reinterpret_cast<const Half*>(stored);
  for (int64_t i = 0; i < rows * kPanelWidth; i += kLanes) {
    store(hn::PromoteTo(kFloat, hn::LoadU(hn::Rebind<Half, Lanes>(), halves + i)), out + i);
  }
}

void widen_pairs(const char* stored, int64_t rows, float* out) {
  const auto* words = reinterpret_cast<const std::int32_t*>(stored);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      const auto both = hn::LoadU(kInteger, words + row / 2 * kPanelWidth + column);
      const auto bits = hn::ShiftLeft<16>(row % 2 == 0 ? both : hn::ShiftRight<16>(both));
      store(hn::BitCast(kFloat, bits), out + row * kPanelWidth + column);
    }
  }
}

template <Encoding Kind>
void widen_blocks(const char* block, int64_t rows, float* out) {
  for (; rows > 0;
       rows -= kScaleBlock, block += panel_bytes(Kind, 1), out += kScaleBlock * kPanelWidth) {
    const int64_t count = std::min(rows, kScaleBlock);
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      const Vector scale = load(reinterpret_cast<const float*>(block) + column);
      const auto* codes = reinterpret_cast<const std::int8_t*>(block + kScaleBytes) + column;
      const auto put = [&](auto integers, int64_t row) {
        store(hn::ConvertTo(kFloat, integers) * scale, out + row * kPanelWidth + column);
      };
      for (int64_t row = 0; row < count; codes += kPanelWidth) {
        const auto bytes = hn::PromoteTo(kInteger, hn::LoadU(kByte, codes));
        if constexpr (Kind == Encoding::Int8) {
          put(bytes, row++);
        } else {
          // Up and down again spreads the sign of the low half.
          put(hn::ShiftRight<28>(hn::ShiftLeft<28>(bytes)), row++);
          if (row < count) put(hn::ShiftRight<4>(bytes), row++);
        }
      }
    }
  }
}

void widen_rows(Encoding encoding, const char* stored, int64_t rows, float* out) {
  switch (encoding) {
    case Encoding::Float32:
      std::memcpy(out, stored, panel_bytes(encoding, rows));
      return;
    case Encoding::Float16:
      return widen_halves<hwy::float16_t>(stored, rows, out);
    case Encoding::BFloat16:
      return widen_halves<hwy::bfloat16_t>(stored, rows, out);
    case Encoding::Int8:
      return widen_blocks<Encoding::Int8>(stored, rows, out);
    case Encoding::Int4:
      return widen_blocks<Encoding::Int4>(stored, rows, out);
    case Encoding::Pairs:
      return widen_pairs(stored, rows, out);
  }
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
