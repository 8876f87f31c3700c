#include "kernels/row_product.hpp"

#include "core/memory.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/row_product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/encoding-inl.hpp"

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

template <Encoding Kind>
void multiply_panel(const Gemm& gemm, int64_t column) {
  std::array<Vector, kPanelWidth / kLanes> sums;
  sums.fill(splat(0));
  const char* block = gemm.b.at(column / kPanelWidth);
  for (int64_t row = 0; row < gemm.b.depth;
       row += kScaleBlock, block += StoredBlock<Kind>::kBytes) {
    for (int64_t line = 0; line < StoredBlock<Kind>::kBytes; line += kAlignment)
      __builtin_prefetch(block + kBytesInFlight + line, 0, 2);
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      sums[i] = sums[i] + block_sum<Kind>({block, i * kLanes}, gemm.a + row, gemm.b.depth - row);
  }
  for_each_vector(std::min(kPanelWidth, gemm.b.columns - column), [&](int64_t i, int64_t count) {
    Vector result = sums[i / kLanes];
    if (gemm.bias != nullptr) result = result + load(gemm.bias + column + i, count);
    if (gemm.residual != nullptr) result = result + load(gemm.residual + column + i, count);
    store(result, gemm.c + column + i, count);
  });
}

void multiply_panels(const Gemm& gemm, int64_t first, int64_t last) {
  const FlushDenormals flush;
  with_encoding(gemm.b.encoding, [&]<Encoding Kind>() {
    for (; first < last; first += kPanelWidth) multiply_panel<Kind>(gemm, first);
  });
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
