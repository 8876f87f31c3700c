#pragma once

#include <gtest/gtest.h>

#include "kernels/simd.hpp"

namespace onnxkit::test {

/// A fixture whose tests run once for each instruction set that the processor has.
class EachSimd : public testing::TestWithParam<Simd> {
 protected:
  void SetUp() override { cap_simd(GetParam()); }
  void TearDown() override { cap_simd(Simd::Avx512); }
};

inline auto simd_levels() {
  std::vector levels = {Simd::Portable, Simd::Avx2, Simd::Avx512};
  std::erase_if(levels, [](Simd level) { return level > best_simd(); });
  if (best_simd() == Simd::DotProduct) levels.push_back(Simd::DotProduct);
  return testing::ValuesIn(levels);
}

}  // namespace onnxkit::test
