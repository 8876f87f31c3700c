// float16 and bfloat16, as bit patterns. Ties go to even. A NaN keeps only its sign, so that
// results are the same on every processor.
#pragma once

#include <cstdint>
#include <span>

#include "onnxkit/tensor.hpp"

namespace onnxkit {

inline bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

void decode_halves(DType dtype, std::span<const std::uint16_t> from, float* to);
void encode_halves(DType dtype, std::span<const float> from, std::uint16_t* to);
/// Rounds once, which a detour through float32 would not.
void encode_halves(DType dtype, std::span<const double> from, std::uint16_t* to);

}  // namespace onnxkit
