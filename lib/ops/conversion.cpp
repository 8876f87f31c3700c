// Changing the element type.
#include "ops/copies.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

Narrowing narrowing_of(const Node& node) {
  const std::string mode = node.text("round_mode", "up");
  Narrowing narrowing{node.flag("saturate", true)};
  if (mode == "down") {
    narrowing.power_rounding = PowerRounding::Down;
  } else if (mode == "nearest") {
    narrowing.power_rounding = PowerRounding::Nearest;
  } else {
    require(mode == "up", "round_mode must be up, down or nearest, not '{}'", mode);
  }
  return narrowing;
}

constexpr TypeSet kCastable = kNumbers | kBool | kStrings | kTinyIntegers | kTinyFloats;

void infer_cast(Inference& in) {
  const DType to = dtype_from_onnx(in.node.integer("to"));
  require(kCastable.contains(to), "it cannot cast to {}", to);
  in.set_dtype(0, to);
  infer_same_shape(in);
}

void evaluate_cast(const Call& call) {
  cast_in_parts(call.in(0), call.out(), call.context.engine, narrowing_of(call.node));
}

/// Sizes are taken to fit in 32 bits.
std::optional<Dim> cast_size(const Node& node, const Dims& x) {
  const DType to = dtype_from_onnx(node.integer("to"));
  if (to == DType::Bool && (x[0] == 0 || differ(x[0], 0))) return Dim(x[0] != 0);
  const bool fits =
      to == DType::Int64 ||
      (to == DType::Int32 && (!x[0].is_number() || std::in_range<int>(x[0].number())));
  return fits ? std::optional(x[0]) : std::nullopt;
}

void infer_cast_like(Inference& in) {
  in.expect_type(1, kCastable);
  in.set_dtype(0, in.dtype(1));
  infer_same_shape(in);
}

void infer_bit_cast(Inference& in) {
  const DType to = dtype_from_onnx(in.node.integer("to"));
  require(to != DType::String &&
              (in.dtype(0) == DType::Undefined || bit_width(to) == bit_width(in.dtype(0))),
          "{} and {} differ in width", in.dtype(0), to);
  in.set_dtype(0, to);
  infer_same_shape(in);
}

void evaluate_bit_cast(const Call& call) {
  if (bit_width(call.out().dtype()) >= 8 && call.out().dtype() != DType::Bool) {
    std::copy_n(raw<char>(call.in(0)), call.in(0).byte_size(), raw<char>(call.out()));
    return;
  }
  cast_into(from_stored(call.out().dtype(), call.out().shape(), to_stored(call.in(0))), call.out());
}

}  // namespace

Operators conversion_operators() {
  return {
      {.name = "Cast",
       .since = 6,
       .types = kCastable,
       .traits = Elementwise,
       .infer = infer_cast,
       .evaluate = evaluate_cast,
       .on_sizes = cast_size},
      {.name = "CastLike",
       .inputs = {2},
       .types = kCastable,
       .infer = infer_cast_like,
       .evaluate = evaluate_cast},
      {.name = "BitCast",
       .types = kNumbers | kBool | kComplex | kTinyFloats | kTinyIntegers,
       .infer = infer_bit_cast,
       .evaluate = evaluate_bit_cast},
  };
}

}  // namespace onnxkit
