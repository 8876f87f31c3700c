// Reading the compact encodings that encoding.cpp draws. Highway includes this once per instruction
// set.
#if defined(ONNXKIT_ENCODING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_ENCODING_INL
#undef ONNXKIT_ENCODING_INL
#else
#define ONNXKIT_ENCODING_INL
#endif

#include "core/panels.hpp"
#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

inline constexpr hn::Rebind<std::int8_t, Lanes> kByte;
inline constexpr int64_t kScaleBytes = kPanelWidth * sizeof(float);

/// Up to kScaleBlock rows of one vector's columns of a panel. A value is `code(row) * scale()`.
template <Encoding Kind>
struct StoredBlock {
  static constexpr int64_t kBytes = panel_bytes(Kind, kScaleBlock);
  static constexpr bool kHasScales = Kind == Encoding::Int8 || Kind == Encoding::Int4;

  const char* start;
  int64_t column;

  HWY_INLINE Vector scale() const {
    return kHasScales ? load(reinterpret_cast<const float*>(start) + column) : splat(1);
  }

  HWY_INLINE Vector code(int64_t row) const {
    if constexpr (Kind == Encoding::Float16) {
      return half<hwy::float16_t>(row);
    } else if constexpr (Kind == Encoding::BFloat16) {
      return half<hwy::bfloat16_t>(row);
    } else if constexpr (Kind == Encoding::Pairs) {
      const auto both = hn::LoadU(kInteger, element<std::int32_t>(0, row / 2));
      return hn::BitCast(kFloat, hn::ShiftLeft<16>(row % 2 == 0 ? both : hn::ShiftRight<16>(both)));
    } else if constexpr (Kind == Encoding::Int8) {
      return hn::ConvertTo(kFloat, bytes(row));
    } else {
      // Up and down again spreads the sign of the low half.
      return hn::ConvertTo(kFloat, row % 2 == 0
                                       ? hn::ShiftRight<28>(hn::ShiftLeft<28>(bytes(row / 2)))
                                       : hn::ShiftRight<4>(bytes(row / 2)));
    }
  }

  template <class T>
  HWY_INLINE const T* element(int64_t skipped, int64_t line) const {
    return reinterpret_cast<const T*>(start + skipped) + line * kPanelWidth + column;
  }
  template <class Half>
  HWY_INLINE Vector half(int64_t row) const {
    return hn::PromoteTo(kFloat, hn::LoadU(hn::Rebind<Half, Lanes>(), element<Half>(0, row)));
  }
  HWY_INLINE auto bytes(int64_t line) const {
    return hn::PromoteTo(kInteger, hn::LoadU(kByte, element<std::int8_t>(kScaleBytes, line)));
  }
};

/// Calls `run` with any encoding but Float32 as a template argument.
template <class Run>
HWY_INLINE void with_encoding(Encoding encoding, const Run& run) {
  if (encoding == Encoding::Float16) return run.template operator()<Encoding::Float16>();
  if (encoding == Encoding::BFloat16) return run.template operator()<Encoding::BFloat16>();
  if (encoding == Encoding::Int8) return run.template operator()<Encoding::Int8>();
  if (encoding == Encoding::Int4) return run.template operator()<Encoding::Int4>();
  run.template operator()<Encoding::Pairs>();
}

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
