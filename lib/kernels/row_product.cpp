#include "kernels/row_product.hpp"

#include "core/memory.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/row_product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/encoding-inl.hpp"
#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

template <Encoding Kind>
HWY_INLINE Vector block_sum(StoredBlock<Kind> block, const float* x, int64_t rows) {
  // Several sums hide the wait for each addition.
  std::array sums = {splat(0), splat(0), splat(0), splat(0)};
  if (rows >= kScaleBlock) {
    HWY_UNROLL(32)
    for (int64_t row = 0; row < kScaleBlock; ++row)
      sums[row % 4] = hn::MulAdd(block.code(row) * block.scale(), splat(x[row]), sums[row % 4]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  for (int64_t row = 0; row < rows; ++row)
    sums[0] = hn::MulAdd(block.code(row) * block.scale(), splat(x[row]), sums[0]);
  return sums[0];
}

using PanelSums = std::array<Vector, kPanelWidth / kLanes>;

template <Encoding Kind>
HWY_INLINE PanelSums compact_sums(const char* block, const float* x, int64_t depth) {
  PanelSums sums;
  sums.fill(splat(0));
  for (int64_t row = 0; row < depth; row += kScaleBlock, block += StoredBlock<Kind>::kBytes) {
    for (int64_t line = 0; line < StoredBlock<Kind>::kBytes; line += kAlignment)
      __builtin_prefetch(block + kBytesInFlight + line, 0, 2);
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      sums[i] = sums[i] + block_sum<Kind>({block, i * kLanes}, x + row, depth - row);
  }
  return sums;
}

/// No prefetch: floats arrive as fast as they are asked for, and it would take a load's place.
HWY_INLINE PanelSums float_sums(const char* panel, const float* x, int64_t depth) {
  constexpr int64_t kVectors = kPanelWidth / kLanes;
  // It takes eight sums to hide the latency of each.
  constexpr int64_t kRows = ceil_div(8, kVectors);
  const auto* b = reinterpret_cast<const float*>(panel);
  Sums<kRows, kVectors> sums;
  for_each_sum(sums, [](Vector& sum, int64_t) { sum = splat(0); });
  const auto add_row = [&](PanelSums& to, int64_t row) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v)
      to[v] = hn::MulAdd(load(b + row * kPanelWidth + v * kLanes), splat(x[row]), to[v]);
  };
  int64_t row = 0;
  for (; row + kRows <= depth; row += kRows) {
#pragma GCC unroll 8
    for (int64_t r = 0; r < kRows; ++r) add_row(sums[r], row + r);
  }
  for (; row < depth; ++row) add_row(sums[0], row);
#pragma GCC unroll 8
  for (int64_t i = kVectors; i < kRows * kVectors; ++i)
    sums[0][i % kVectors] = sums[0][i % kVectors] + sums[i / kVectors][i % kVectors];
  return sums[0];
}

template <auto SumsOf>
void multiply_with(const Gemm& gemm, int64_t first, int64_t last) {
  const int64_t panels = ceil_div(last - first, kPanelWidth);
  const int64_t bytes = panel_bytes(gemm.b.encoding, gemm.b.depth);
  const char* start = gemm.b.at(first / kPanelWidth);
  for (int64_t turn = 0; turn < panels; ++turn) {
    const int64_t panel = gemm.from_the_end ? panels - 1 - turn : turn;
    const int64_t column = first + panel * kPanelWidth;
    const PanelSums sums = SumsOf(start + panel * bytes, gemm.a, gemm.b.depth);
    for_each_vector(std::min(kPanelWidth, last - column), [&](int64_t i, int64_t count) {
      Vector result = sums[i / kLanes];
      if (gemm.bias != nullptr) result = result + load(gemm.bias + column + i, count);
      if (gemm.residual != nullptr) result = result + load(gemm.residual + column + i, count);
      store(result, gemm.c + column + i, count);
    });
  }
}

void multiply_panels(const Gemm& gemm, int64_t first, int64_t last) {
  const FlushDenormals flush;
  if (gemm.b.encoding == Encoding::Float32) return multiply_with<float_sums>(gemm, first, last);
  with_encoding(gemm.b.encoding,
                [&]<Encoding Kind>() { multiply_with<compact_sums<Kind>>(gemm, first, last); });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(multiply_panels);

void multiply_row(const Gemm& gemm, int64_t first, int64_t last) {
  HWY_DYNAMIC_DISPATCH(multiply_panels)(gemm, first, last);
  if (gemm.activation != Unary{})
    gemm.activation.apply(gemm.c + first, gemm.c + first, last - first);
}

}  // namespace onnxkit
#endif
