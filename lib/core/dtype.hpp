// Facts about element types, and the step from a run-time type to a C++ one.
#pragma once

#include <array>
#include <initializer_list>

#include "core/integer.hpp"
#include "onnxkit/tensor.hpp"

namespace onnxkit {

inline constexpr int kDTypeCount = static_cast<int>(DType::Float6E3M2) + 1;

/// The type that ONNX gives this number. Refuses unknown numbers.
DType dtype_from_onnx(int64_t number);

/// Bits per element in a file; 0 for strings.
int bit_width(DType dtype);

/// Bytes per element in memory.
size_t element_size(DType dtype);

struct TypeSet {
  std::uint32_t bits = 0;

  constexpr TypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits |= 1U << static_cast<int>(dtype);
  }
  constexpr bool contains(DType dtype) const { return (bits >> static_cast<int>(dtype) & 1) != 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits |= bits;
    return other;
  }
};

inline constexpr TypeSet kFloats = {DType::Float16, DType::BFloat16, DType::Float32,
                                    DType::Float64};
inline constexpr TypeSet kSigned = {DType::Int8, DType::Int16, DType::Int32, DType::Int64};
inline constexpr TypeSet kUnsigned = {DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};
inline constexpr TypeSet kIntegers = kSigned | kUnsigned;
inline constexpr TypeSet kNumbers = kFloats | kIntegers;
inline constexpr TypeSet kIndices = {DType::Int32, DType::Int64};
inline constexpr TypeSet kBool = {DType::Bool};
inline constexpr TypeSet kStrings = {DType::String};
inline constexpr TypeSet kComplex = {DType::Complex64, DType::Complex128};
inline constexpr TypeSet kTinyIntegers = {DType::Int4, DType::UInt4, DType::Int2, DType::UInt2};
inline constexpr TypeSet kTinyFloats = {
    DType::Float8E4M3FN, DType::Float8E4M3FNUZ, DType::Float8E5M2, DType::Float8E5M2FNUZ,
    DType::Float8E8M0,   DType::Float4E2M1,     DType::Float6E2M3, DType::Float6E3M2};
inline constexpr TypeSet kNarrowFloats = kTinyFloats | TypeSet{DType::Float16, DType::BFloat16};
inline constexpr TypeSet kAnyType =
    kNumbers | kBool | kStrings | kComplex | kTinyIntegers | kTinyFloats;

constexpr bool is_float(DType dtype) { return (kFloats | kTinyFloats).contains(dtype); }
constexpr bool is_integer(DType dtype) { return (kIntegers | kTinyIntegers).contains(dtype); }

/// The type that arithmetic on `dtype` is done in: float32 for narrow floats, int64 for narrow
/// integers. Rounding or wrapping the result back gives what the narrow type would have.
constexpr DType widened(DType dtype) {
  if (kNarrowFloats.contains(dtype)) return DType::Float32;
  return is_integer(dtype) && dtype != DType::UInt64 ? DType::Int64 : dtype;
}

/// Calls `work.operator()<T>()` with the one of `Types` that holds `dtype`.
template <class... Types, class Work>
void dispatch(DType dtype, const Work& work) {
  const bool found =
      ((dtype == kDTypeOf<Types> && (work.template operator()<Types>(), true)) || ...);
  require(found, "the element type {} is not supported here", dtype);
}

template <class Work>
void dispatch_floats(DType dtype, const Work& work) {
  dispatch<float, double>(dtype, work);
}

/// Covers every widened number type.
template <class Work>
void dispatch_numbers(DType dtype, const Work& work) {
  dispatch<float, double, int64_t, std::uint64_t>(dtype, work);
}

/// Covers the widened forms of `Types`, and instantiates `work` for no others.
template <TypeSet Types, class Work>
void dispatch_widened(DType dtype, const Work& work) {
  dispatch<float, double, int64_t, std::uint64_t, bool, std::string>(dtype, [&]<class T>() {
    constexpr bool kHoldsNarrower =
        std::is_same_v<T, int64_t> && (Types.bits & kIntegers.bits) != 0;
    if constexpr (Types.contains(kDTypeOf<T>) || kHoldsNarrower) {
      work.template operator()<T>();
    } else {
      fail("the element type {} is not supported here", dtype);
    }
  });
}

/// For code that only moves elements: `T` is any type of the right size, or std::string.
template <class Work>
void dispatch_width(DType dtype, const Work& work) {
  if (dtype == DType::String) return work.template operator()<std::string>();
  switch (element_size(dtype)) {
    case 1:
      return work.template operator()<std::array<std::byte, 1>>();
    case 2:
      return work.template operator()<std::array<std::byte, 2>>();
    case 4:
      return work.template operator()<std::array<std::byte, 4>>();
    case 8:
      return work.template operator()<std::array<std::byte, 8>>();
    default:
      return work.template operator()<std::array<std::byte, 16>>();
  }
}

}  // namespace onnxkit
