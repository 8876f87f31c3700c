// What the masks of an attention do to one query. Highway includes this once per instruction set.
#if defined(ONNXKIT_ATTENTION_MASKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_ATTENTION_MASKS_INL
#undef ONNXKIT_ATTENTION_MASKS_INL
#else
#define ONNXKIT_ATTENTION_MASKS_INL
#endif

#include "kernels/attention.hpp"
#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

struct KeyRange {
  int64_t first, last;
};

class QueryMask {
 public:
  QueryMask(const Attention& a, int64_t batch, int64_t head, int64_t query)
      : keep_(a.keep.data != nullptr ? a.keep.at(batch, head, query) : nullptr),
        bias_(a.bias.data != nullptr ? a.bias.at(batch, head, query) : nullptr),
        keep_varies_(a.keep.steps[3] != 0),
        bias_varies_(a.bias.steps[3] != 0),
        masked_(a.masked) {}

  bool operator==(const QueryMask&) const = default;

  /// `scores` are those of `count` keys from `first` on.
  void apply(float* scores, int64_t first, int64_t count) const {
    if (keep_ == nullptr && bias_ == nullptr) return;
    for_each_vector(count, [&](int64_t i, int64_t lanes) {
      store(applied(load(scores + i, lanes), first + i, lanes), scores + i, lanes);
    });
  }

  /// The keys outside this range get no weight. It has them all if each one is hidden, since they
  /// then share the weight.
  KeyRange visible(int64_t keys) const {
    // No score makes up for the step from here to the next float.
    constexpr float kHidden = -1e37F;
    const auto shown = [&](int64_t at) {
      const int64_t count = std::min(kLanes, keys - at);
      return hn::AndNot(applied(splat(0), at, count) <= splat(kHidden), hn::FirstN(kFloat, count));
    };
    int64_t front = 0;
    while (front < keys && hn::AllFalse(kFloat, shown(front))) front += kLanes;
    if (front >= keys) return {0, keys};
    int64_t back = (keys - 1) / kLanes * kLanes;
    while (hn::AllFalse(kFloat, shown(back))) back -= kLanes;
    return {front + hn::FindFirstTrue(kFloat, shown(front)),
            back + hn::FindLastTrue(kFloat, shown(back)) + 1};
  }

  /// The part of the range in front of the first key whose score the masks change.
  KeyRange untouched(KeyRange range) const {
    // Any bias that matters changes a score this small, and no mask puts it in another's place.
    const Vector probe = splat(1e-30F);
    for (int64_t at = range.first; at < range.last; at += kLanes) {
      const auto changed = applied(probe, at, range.last - at) != probe;
      if (!hn::AllFalse(kFloat, changed))
        return {range.first,
                std::min<int64_t>(at + hn::FindFirstTrue(kFloat, changed), range.last)};
    }
    return range;
  }

 private:
  HWY_INLINE Vector applied(Vector scores, int64_t key, int64_t count) const {
    if (keep_ != nullptr) {
      const hn::Rebind<std::uint8_t, Lanes> bytes;
      const auto* flags = reinterpret_cast<const std::uint8_t*>(keep_);
      auto kept = hn::Set(bytes, *flags);
      if (keep_varies_)
        kept =
            count < kLanes ? hn::LoadN(bytes, flags + key, count) : hn::LoadU(bytes, flags + key);
      const auto is_dropped = hn::PromoteTo(kInteger, kept) == hn::Zero(kInteger);
      scores = hn::IfThenElse(hn::RebindMask(kFloat, is_dropped), splat(masked_), scores);
    }
    if (bias_ == nullptr) return scores;
    return scores + (bias_varies_ ? load(bias_ + key, count) : splat(*bias_));
  }

  const bool* keep_;
  const float* bias_;
  bool keep_varies_, bias_varies_;
  float masked_;
};

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
