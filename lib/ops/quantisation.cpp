// Linear quantisation, and products of quantised tensors.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

constexpr TypeSet kBytes = {DType::Int8, DType::UInt8};
constexpr TypeSet kQuantised =
    kBytes | kTinyIntegers | kTinyFloats | TypeSet{DType::Int16, DType::UInt16, DType::Int32};

using Numbers = std::vector<double>;

/// Calls `visit` with each element's position and the position of its scale and zero point, which
/// are one for all, one per position along the axis, or one per block.
template <class Visit>
void for_each_scaled(const Call& call, const Visit& visit) {
  const Tensor& x = call.in(0);
  const int64_t block = call.node.integer("block_size", 0);
  const bool is_scalar = call.in(1).size() == 1;
  const AxisSplit split =
      is_scalar ? AxisSplit{1, 1, x.size()}
                : split_at(x.shape(), normal_axis(call.node.integer("axis", 1), x.rank()));
  const bool blocked = block > 0 && !is_scalar;
  for (int64_t row = 0, at = 0; row < split.outer * split.size; ++row) {
    const int64_t first =
        blocked ? (row / split.size * ceil_div(split.size, block) + row % split.size / block) *
                      split.inner
                : row % split.size;
    for (int64_t i = 0; i < split.inner; ++i) visit(at++, blocked ? first + i : first);
  }
}

void check_scale_shapes(Inference& in) {
  infer_same_shape(in);
  const int64_t block = in.node.integer("block_size", 0);
  require(block >= 0, "its block size is negative");
  require(!in.has(2) || assume_equal(product(in.shape(2)), product(in.shape(1))),
          "its scale and zero point differ in shape");
  const Dim scales = product(in.shape(1));
  if (!differ(scales, 1)) {
    // Which checks apply depends on the number of scales, so an open one leaves them to the run.
    if (scales != 1) assume_equal(scales, Dim::unknown());
    return;
  }
  Dims shape = in.shape(0);
  Dim& size = shape[normal_axis(in.node.integer("axis", 1), in.rank(0))];
  if (block > 0) size = ceil_div(size, block);
  in.expect_shape(1, block > 0 ? shape : Dims{size});
}

DType output_type(const Node& node, DType fallback) {
  return node.integer("output_dtype", 0) != 0 ? dtype_from_onnx(node.integer("output_dtype"))
                                              : fallback;
}

Numbers zero_points(const Call& call) {
  return call.has(2) ? to_vector<double>(call.in(2)) : Numbers(call.in(1).size());
}

/// Rounds half to even, shifts and saturates.
struct Rounder {
  double low, high;

  explicit Rounder(DType dtype) {
    const bool is_signed = (kSigned | TypeSet{DType::Int4, DType::Int2}).contains(dtype);
    high = std::ldexp(1.0, bit_width(dtype) - (is_signed ? 1 : 0)) - 1;
    low = is_signed ? -high - 1 : 0;
  }
  double operator()(double x, double zero) const {
    return std::clamp(std::rint(x) + zero, low, high);
  }
};

void infer_quantise(Inference& in) {
  const DType dtype = output_type(in.node, in.has(2) ? in.dtype(2) : DType::UInt8);
  require(dtype == DType::Undefined || kQuantised.contains(dtype), "it cannot quantise to {}",
          dtype);
  if (dtype != DType::Undefined) in.expect_type(2, {dtype});
  in.set_dtype(0, dtype);
  check_scale_shapes(in);
}

void evaluate_quantise(const Call& call) {
  Tensor values = cast(call.in(0), DType::Float32).clone();
  auto* x = raw<float>(values);
  const Floats scales = to_vector<float>(call.in(1));
  for_each_scaled(call, [&](int64_t at, int64_t group) { x[at] /= scales[group]; });
  // The division has the scale's precision unless another is asked for.
  const DType precision = call.node.integer("precision", 0) != 0
                              ? dtype_from_onnx(call.node.integer("precision"))
                              : call.in(1).dtype();
  if (precision == DType::Float16 || precision == DType::BFloat16)
    cast_into(cast(values, precision), values);
  const Numbers zeros = zero_points(call);
  const bool rounds = is_integer(call.out().dtype());
  const Rounder round(call.out().dtype());
  for_each_scaled(call, [&](int64_t at, int64_t group) {
    if (rounds || call.has(2))
      x[at] = static_cast<float>(rounds ? round(x[at], zeros[group]) : x[at] + zeros[group]);
  });
  cast_into(values, call.out(), {call.node.flag("saturate", true)});
}

void infer_dequantise(Inference& in) {
  in.set_dtype(0, output_type(in.node, in.dtype(1)));
  if (in.dtype(0) != DType::Undefined) in.expect_type(2, {in.dtype(0)});
  check_scale_shapes(in);
}

void evaluate_dequantise(const Call& call) {
  const bool is_direct = call.out().dtype() == DType::Float32;
  Tensor values = is_direct ? call.out() : uninitialized(DType::Float32, call.out().shape());
  cast_into(call.in(0), values);
  const Floats scales = to_vector<float>(call.in(1));
  const Numbers zeros = zero_points(call);
  for_each_scaled(call, [&, x = raw<float>(values)](int64_t at, int64_t group) {
    x[at] = (x[at] - static_cast<float>(zeros[group])) * scales[group];
  });
  if (!is_direct) cast_into(values, call.out());
}

void infer_dynamic_quantise(Inference& in) {
  in.set_dtype(0, DType::UInt8);
  in.set_dtype(2, DType::UInt8);
  in.set_shape(1, {});
  in.set_shape(2, {});
  infer_same_shape(in);
}

void evaluate_dynamic_quantise(const Call& call) {
  float low = 0;
  float high = 0;
  for (const float x : call.in(0).as<float>())
    std::tie(low, high) = std::pair(std::min(low, x), std::max(high, x));
  const float scale = call.out(1).as<float>()[0] = high == low ? 1 : (high - low) / 255;
  const auto code = [round = Rounder(DType::UInt8)](float x, double zero) {
    return static_cast<std::uint8_t>(std::isnan(x) ? 0 : round(x, zero));
  };
  const std::uint8_t zero = call.out(2).as<std::uint8_t>()[0] = code(-low / scale, 0);
  std::ranges::transform(call.in(0).as<float>(), call.out().as<std::uint8_t>().begin(),
                         [=](float x) { return code(x / scale, zero); });
}

/// Combines each element with a parameter, which goes along `axis` if it is a list.
template <class Combine>
void apply(Tensor& doubles, const Tensor& parameter, int64_t axis, Combine combine) {
  Shape shape = parameter.size() == 1 ? Shape{} : parameter.shape();
  if (shape.size() == 1) shape.resize(std::max<int64_t>(doubles.rank() - axis, 1), 1);
  const Numbers values = to_vector<double>(parameter);
  Walker(doubles.shape(),
         {dense_strides(doubles.shape()), broadcast_strides(shape, doubles.shape())})
      .walk([&](const Walker::Run& run) {
        double* x = raw<double>(doubles) + run.offset[0];
        for (int64_t i = 0; i < run.length; ++i) x[i] = combine(x[i], values[run.at(1, i)]);
      });
}

/// Where an operator has its operands and their zero points.
struct Operands {
  size_t a, a_zero, b, b_zero;
};

/// The exact product, in doubles: those hold any sum of int32, and multiply far faster than int64.
Tensor integer_product(const Call& call, Operands operands, bool convolves) {
  const auto centred = [&](size_t input, size_t zero, int64_t axis) {
    Tensor values = cast(call.in(input), DType::Float64);
    if (call.has(zero)) apply(values, call.in(zero), axis, std::minus{});
    return values;
  };
  const Tensor a =
      centred(operands.a, operands.a_zero, convolves ? 1 : call.in(operands.a).rank() - 2);
  const Tensor b =
      centred(operands.b, operands.b_zero, convolves ? 0 : call.in(operands.b).rank() - 1);
  Tensor y = uninitialized(DType::Float64, call.out().shape());
  if (convolves) {
    convolve_into(call.node, a, b, y, call.context.engine);
  } else {
    matmul_into(a, b, y, call.context.engine);
  }
  return y;
}

void requantise(const Call& call, Tensor& y, bool convolves) {
  if (call.has(8)) apply(y, call.in(8), 1, std::plus{});
  // The factor is made in float32, as other runtimes make it.
  Tensor factor(DType::Float64, y.shape());
  apply(factor, call.in(1), y.rank() - 2, std::plus{});
  apply(factor, call.in(4), convolves ? 1 : y.rank() - 1,
        [](double a, double b) { return static_cast<float>(a * b); });
  apply(factor, call.in(6), y.rank() - 2,
        [](double a, double b) { return static_cast<float>(a / b); });
  const bool rounds = is_integer(call.out().dtype());
  const Rounder round(call.out().dtype());
  const auto zero = to_scalar<double>(call.in(7));
  apply(y, factor.reshaped(y.shape()), y.rank() - 1, [&](double sum, double scale) {
    return rounds ? round(static_cast<float>(sum * scale), zero) : sum * scale + zero;
  });
}

Operator quantised_product(std::string_view name, bool convolves, bool requantises) {
  const Operands operands = requantises ? Operands{0, 2, 3, 5} : Operands{0, 2, 1, 3};
  const TypeSet types = requantises && !convolves ? kBytes | kTinyFloats : kBytes;
  const auto infer = [=](Inference& in) {
    in.expect_type(operands.b, types);
    in.set_dtype(0, requantises ? in.dtype(7) : DType::Int32);
    in.set_shape(0, convolves ? convolution_shape(in.node, in.shape(0), in.shape(operands.b))
                              : matmul_shape(in.shape(0), in.shape(operands.b)));
  };
  const auto evaluate = [=](const Call& call) {
    Tensor y = integer_product(call, operands, convolves);
    if (requantises) requantise(call, y, convolves);
    cast_into(y, call.out());
  };
  const auto macs = [=](const Inference& in) {
    return product(*in.outputs[0].type.shape) *
           (convolves ? product(std::span(in.shape(operands.b)).subspan(1)) : in.shape(0).back());
  };
  return {.name = name,
          .inputs = requantises ? Arity{8, convolves ? 9U : 8U} : Arity{2, 4},
          .types = types,
          .infer = infer,
          .evaluate = evaluate,
          .macs = macs};
}

}  // namespace

Operators quantisation_operators() {
  return {
      {.name = "QuantizeLinear",
       .inputs = {2, 3},
       .types = {DType::Float32, DType::Float16, DType::BFloat16, DType::Int32},
       .infer = infer_quantise,
       .evaluate = evaluate_quantise},
      {.name = "DequantizeLinear",
       .inputs = {2, 3},
       .types = kQuantised,
       .infer = infer_dequantise,
       .evaluate = evaluate_dequantise},
      {.name = "DynamicQuantizeLinear",
       .outputs = {3},
       .types = {DType::Float32},
       .infer = infer_dynamic_quantise,
       .evaluate = evaluate_dynamic_quantise},
      quantised_product("MatMulInteger", false, false),
      quantised_product("ConvInteger", true, false),
      quantised_product("QLinearMatMul", false, true),
      quantised_product("QLinearConv", true, true),
  };
}

}  // namespace onnxkit
