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

  /// Up to four vectors fill one of bytes, and share the work of narrowing. `steps` gives the
  /// vector that starts at an index.
  template <int64_t Vectors, class Steps>
  HWY_INLINE void store_bunch(const Steps& steps, Code* y, int64_t count) const {
    const hn::Repartition<std::int16_t, Lanes> shorts;
    const hn::Repartition<Code, Lanes> bytes;
    const auto pair = [&](int64_t i) {
      const auto first = whole(steps(i));
      return hn::ReorderDemote2To(shorts, first, Vectors > 1 ? whole(steps(i + kLanes)) : first);
    };
    const auto low = pair(0);
    const auto mixed = hn::ReorderDemote2To(bytes, low, Vectors > 2 ? pair(2 * kLanes) : low);
    const auto codes =
        hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(kInteger, mixed),
                                                hn::SetTableIndices(kInteger, kUnmixed.data())));
    const hn::CappedTag<Code, Vectors * kLanes> part;
    if (count >= Vectors * kLanes) return hn::StoreU(hn::ResizeBitCast(part, codes), part, y);
    hn::StoreN(hn::ResizeBitCast(part, codes), part, y, count);
  }

  /// Narrowing works within 16 bytes, so each 16 have four codes from each of the four vectors.
  static constexpr auto kUnmixed = [] {
    std::array<std::int32_t, kLanes> order{};
    for (int i = 0; i < kLanes; ++i) order[i] = i % (kLanes / 4) * 4 + i / (kLanes / 4);
    return order;
  }();
};

/// Calls `step<Vectors>(position, count)` for each bunch of a row. All but the last have four.
template <class Step>
HWY_INLINE void for_each_bunch(int64_t length, const Step& step) {
  int64_t i = 0;
  for (; length - i > 2 * kLanes; i += 4 * kLanes) step.template operator()<4>(i, length - i);
  if (length - i > kLanes) return step.template operator()<2>(i, length - i);
  if (length > i) step.template operator()<1>(i, length - i);
}

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
