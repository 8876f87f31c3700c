// Scales for each channel or block, and integers of under 8 bits, as plain arithmetic.
#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

/// As float32. Stored integers of under 8 bits become bytes on the way.
Term as_float(Translation& t, size_t input) {
  if (!t.has(input) || !kTinyIntegers.contains(t.dtype(input)) || !t.node.input(input)->constant)
    return t.has(input) ? t.cast(t.in(input), t.dtype(input), DType::Float32) : Term{};
  const Weight codes = t.weight(input);
  return t.cast(t.constant(Weight::computed(DType::Int8, codes.shape(),
                                            [=] { return cast(codes.load(), DType::Int8); })),
                DType::Float32);
}

/// The scale or the zero point, such that it broadcasts against the first input.
Term parameter(Translation& t, size_t input) {
  const Term values = as_float(t, input);
  if (!values) return values;
  if (t.is_single(input)) return t.reshape(values, {});
  const int64_t axis = normal_axis(t.node.integer("axis", 1), t.rank(0));
  if (const int64_t block = t.node.integer("block_size", 0); block > 0)
    return t.op("Gather", {values, t.count_to(t.length(t.in(0), axis)) / t.integer(block)},
                {{"axis", axis}});
  Ints column(t.rank(0) - axis, 1);
  column[0] = -1;
  return t.reshape(values, column);
}

Terms dequantise(Translation& t) {
  const Term codes = t.has(2) ? as_float(t, 0) - parameter(t, 2) : as_float(t, 0);
  return {t.cast(codes * parameter(t, 1), DType::Float32, t.node.output().type.dtype)};
}

Terms quantise(Translation& t) {
  const DType codes = t.node.output().type.dtype;
  require((kSigned | kUnsigned).contains(codes), "it cannot give {} there", codes);
  require(t.dtype(1) == DType::Float32 && t.node.integer("precision", 0) <= 1,
          "it does not divide in float32");
  const double values = 1 << bit_width(codes);
  const double lowest = kSigned.contains(codes) ? -values / 2 : 0;
  const Term rounded = t.op("Round", {as_float(t, 0) / parameter(t, 1)}) + parameter(t, 2);
  return {t.cast(t.op("Clip", {rounded, t.number(lowest, DType::Float32),
                               t.number(lowest + values - 1, DType::Float32)}),
                 codes)};
}

}  // namespace

Definitions quantiser_definitions() {
  return {{"DequantizeLinear", dequantise}, {"QuantizeLinear", quantise}};
}

}  // namespace onnxkit
