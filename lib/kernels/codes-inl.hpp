// Between vectors of floats and codes. Highway includes this once per instruction set.
#if defined(ONNXKIT_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_CODES_INL
#undef ONNXKIT_CODES_INL
#else
#define ONNXKIT_CODES_INL
#endif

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

  HWY_INLINE void store(Vector steps, Code* y, int64_t count) const {
    // Adding 1.5 * 2^23 rounds half to even, and leaves the whole number in the low bits.
    const Vector rounded = clamp(steps, low, high) + splat(0x1.8p23F);
    const auto sum = hn::BitCast(kInteger, rounded) + hn::Set(kInteger, zero);
    const auto codes = hn::TruncateTo(kCodes, hn::BitCast(hn::RebindToUnsigned<Lanes>(), sum));
    if (count >= kLanes) return hn::StoreU(codes, kCodes, y);
    hn::StoreN(codes, kCodes, y, count);
  }
};

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
