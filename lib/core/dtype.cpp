#include "core/dtype.hpp"

namespace onnxkit {
namespace {

struct Entry {
  std::string_view name;
  int bits;
};

constexpr std::array<Entry, kDTypeCount> kEntries = {{
    {"undefined", 0},
    {"float32", 32},
    {"uint8", 8},
    {"int8", 8},
    {"uint16", 16},
    {"int16", 16},
    {"int32", 32},
    {"int64", 64},
    {"string", 0},
    {"bool", 8},
    {"float16", 16},
    {"float64", 64},
    {"uint32", 32},
    {"uint64", 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16},
    {"float8_e4m3fn", 8},
    {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},
    {"float8_e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4_e2m1fn", 4},
    {"float8_e8m0fnu", 8},
    {"uint2", 2},
    {"int2", 2},
    {"float6_e2m3fn", 6},
    {"float6_e3m2fn", 6},
}};

}  // namespace

DType dtype_from_onnx(int64_t number) {
  require(number >= 0 && number < kDTypeCount, "{} is not a known element type", number);
  return static_cast<DType>(number);
}

std::string_view to_string(DType dtype) { return kEntries.at(static_cast<size_t>(dtype)).name; }

int bit_width(DType dtype) { return kEntries.at(static_cast<size_t>(dtype)).bits; }

size_t element_size(DType dtype) {
  return dtype == DType::String ? sizeof(std::string) : (bit_width(dtype) + 7) / 8;
}

}  // namespace onnxkit
