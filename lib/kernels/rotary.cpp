//     halves        a0 a1 a2 | b0 b1 b2          a' = a cos - b sin
//     interleaved   a0 b0 a1 b1 a2 b2            b' = b cos + a sin
#include "kernels/rotary.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rotary.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

void turn_pairs(Rotary rotary, const float* x, const float* cosines, const float* sines, float* y) {
  const auto [pairs, interleaved, step] = rotary;
  const auto turned = [=](Vector& a, Vector& b, int64_t i, int64_t count) {
    const Vector real = hn::NegMulAdd(b, load(sines + i, count), a * load(cosines + i, count));
    b = hn::MulAdd(a, load(sines + step + i, count), b * load(cosines + step + i, count));
    a = real;
  };
  for_each_vector(pairs, [&](int64_t i, int64_t count) {
    if (!interleaved) {
      Vector a = load(x + i, count);
      Vector b = load(x + pairs + i, count);
      turned(a, b, i, count);
      store(a, y + i, count);
      store(b, y + pairs + i, count);
      return;
    }
    // Highway has no interleaved access to part of a vector.
    std::array<float, 2 * kLanes> both{};
    std::copy_n(x + 2 * i, 2 * count, both.data());
    Vector a;
    Vector b;
    hn::LoadInterleaved2(kFloat, both.data(), a, b);
    turned(a, b, i, count);
    hn::StoreInterleaved2(a, b, kFloat, both.data());
    std::copy_n(both.data(), 2 * count, y + 2 * i);
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(turn_pairs);

void Rotary::turn(const float* x, const float* cosines, const float* sines, float* y) const {
  HWY_DYNAMIC_DISPATCH(turn_pairs)(*this, x, cosines, sines, y);
}

}  // namespace onnxkit
#endif
