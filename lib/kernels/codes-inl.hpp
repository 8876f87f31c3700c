// Between vectors of floats and codes. Highway includes this once per instruction set.
#if defined(ONNXKIT_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_CODES_INL
#undef ONNXKIT_CODES_INL
#else
#define ONNXKIT_CODES_INL
#endif

#include <bit>

#include "kernels/quantise.hpp"
#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

inline constexpr hn::Rebind<Code, Lanes> kCodes;

/// The codes themselves, as floats.
HWY_INLINE Vector load_codes(const Code* x, int64_t count) {
  const auto codes = count >= kLanes ? hn::LoadU(kCodes, x) : hn::LoadN(kCodes, x, count);
  return hn::ConvertTo(kFloat, hn::PromoteTo(kInteger, codes));
}

/// Stores values that are already divided by the scale. A clamp before it costs nothing, since the
/// ends of the codes' range are one too.
struct CodeWriter {
  float low, high;
  std::int32_t zero;

  explicit CodeWriter(Quantiser to, const Unary& clamp = {})
      : low(within_codes(clamp.alpha / to.scale, to)),
        high(within_codes(clamp.beta / to.scale, to)),
        zero(to.zero) {}

  static float within_codes(float x, Quantiser to) {
    return std::clamp(x, static_cast<float>(-to.zero), static_cast<float>(255 - to.zero));
  }

  HWY_INLINE auto whole(Vector steps) const {
    // Adding 1.5 * 2^23 rounds half to even, and leaves the whole number in the low bits.
    constexpr float kMagic = 0x1.8p23F;
    return hn::BitCast(kInteger, clamp(steps, low, high) + splat(kMagic)) +
           hn::Set(kInteger, zero - std::bit_cast<std::int32_t>(kMagic));
  }

  HWY_INLINE void store(Vector steps, Code* y, int64_t count) const {
    const auto codes =
        hn::TruncateTo(kCodes, hn::BitCast(hn::RebindToUnsigned<Lanes>(), whole(steps)));
    if (count >= kLanes) return hn::StoreU(codes, kCodes, y);
    hn::StoreN(codes, kCodes, y, count);
  }

  /// Four vectors fill one of bytes, and share the work of narrowing.
  HWY_INLINE void store(const std::array<Vector, 4>& steps, Code* y, int64_t count) const {
    const hn::Repartition<std::int16_t, Lanes> shorts;
    const hn::Repartition<Code, Lanes> bytes;
    const auto codes =
        hn::OrderedDemote2To(bytes, hn::OrderedDemote2To(shorts, whole(steps[0]), whole(steps[1])),
                             hn::OrderedDemote2To(shorts, whole(steps[2]), whole(steps[3])));
    if (count >= 4 * kLanes) return hn::StoreU(codes, bytes, y);
    hn::StoreN(codes, bytes, y, count);
  }
};

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
