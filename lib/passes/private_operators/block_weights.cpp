// Weights of 2, 4 or 8 bits, packed low bits first, with a scale for each block.
#include <numeric>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

struct CodeTypes {
  DType plain, centred;
  /// The first opset in which DequantizeLinear takes them in blocks.
  int64_t since;
};

CodeTypes code_types(int64_t bits) {
  if (bits == 2) return {DType::UInt2, DType::Int2, 25};
  if (bits == 4) return {DType::UInt4, DType::Int4, 21};
  require(bits == 8, "weights of {} bits are not supported", bits);
  return {DType::UInt8, DType::Int8, 21};
}

/// The same bytes as a matrix of another type. Each row is padded to whole bytes.
Weight as_matrix(const Weight& weight, DType dtype, int64_t rows, int64_t columns) {
  const Shape shape = {rows, round_up(columns, ceil_div(8, bit_width(dtype)))};
  require(weight.byte_size() == stored_size(dtype, shape), "{}{} does not hold {}{}",
          weight.dtype(), weight.shape(), dtype, shape);
  return Weight::stored(dtype, shape, [weight] { return weight.bytes(); });
}

/// The first `count` columns, as rows.
Weight columns_of(const Weight& matrix, int64_t count) {
  const Shape shape = {count, matrix.shape()[0]};
  return Weight::computed(matrix.dtype(), shape, [=] {
    Tensor all = transposed(matrix.load(), {1, 0});
    if (all.shape() == shape) return all;
    Tensor kept = uninitialized(all.dtype(), shape);
    copy_elements(all, 0, kept, 0, kept.size());
    return kept;
  });
}

/// Unsigned codes less half their range, which then need no zero points.
Weight centred(const Weight& codes, DType dtype) {
  return Weight::computed(dtype, codes.shape(), [=] {
    const Tensor from = codes.load();
    Tensor to = uninitialized(dtype, from.shape());
    std::transform(raw<std::uint8_t>(from), raw<std::uint8_t>(from) + from.size(),
                   raw<std::int8_t>(to),
                   [half = 1 << (bit_width(dtype) - 1)](int code) { return code - half; });
    return to;
  });
}

/// The file has a row for each output. ONNX's form, which other runtimes fuse, has a column.
Terms matmul_n_bits(Translation& t) {
  enum : std::uint8_t { A, Codes, Scales, Zeros, Groups, Bias };
  require(!t.has(Groups), "g_idx is not supported");
  require(!t.node.flag("weight_prepacked"), "weight_prepacked is not supported");
  require(!t.has(Zeros) || t.dtype(Zeros) == DType::UInt8,
          "zero points that are floats are not supported");
  require(kFloats.contains(t.dtype(Scales)), "its scales must be floats");
  const int64_t depth = t.node.integer("K");
  const int64_t width = t.node.integer("N");
  const int64_t block = t.node.integer("block_size");
  const auto is_size = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  require(is_size(depth) && is_size(width) && is_size(block), "K, N or block_size is out of range");
  const int64_t blocks = ceil_div(depth, block);
  const CodeTypes types = code_types(t.node.integer("bits", 4));
  t.needs(types.since);

  const auto by_block = [&](size_t input, DType dtype) {
    return t.constant(columns_of(as_matrix(t.weight(input), dtype, width, blocks), blocks));
  };
  const Weight codes =
      columns_of(as_matrix(t.weight(Codes), types.plain, width, blocks * block), depth);
  const Term weights = t.op(
      "DequantizeLinear",
      {t.constant(t.has(Zeros) ? codes : centred(codes, types.centred)),
       by_block(Scales, t.dtype(Scales)), t.has(Zeros) ? by_block(Zeros, types.plain) : Term{}},
      {{"axis", int64_t{0}}, {"block_size", block}});
  return {t.op("MatMul", {t.in(A), weights}) + t.optional(Bias)};
}

/// For each of the 256 bytes, the codes that it holds.
Tensor codes_by_byte(DType codes, DType as) {
  std::vector<std::uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  return cast(from_stored(codes, {256, 8 / bit_width(codes)}, to_stored(vector_of(bytes))), as);
}

/// Rows are picked while they are packed, so that the table is never widened.
Terms gather_blocks(Translation& t) {
  enum : std::uint8_t { Data, Indices, Scales, Zeros };
  require(t.rank(Data) == 2 && normal_axis(t.node.integer("gather_axis", 0), 2) == 0 &&
              normal_axis(t.node.integer("quantize_axis", 1), 2) == 1,
          "it is supported only for rows of a matrix that has its blocks along them");
  const bool in_bytes = t.dtype(Data) == DType::UInt8;
  require(in_bytes || t.dtype(Data) == DType::Int4 || t.dtype(Data) == DType::UInt4,
          "a table of {} is not supported", t.dtype(Data));
  const DType codes = in_bytes ? code_types(t.node.integer("bits", 4)).plain : t.dtype(Data);
  const int64_t per_byte = 8 / bit_width(codes);
  const int64_t rows = t.size(Data, 0);
  const int64_t columns = checked_multiply(t.size(Data, 1), in_bytes ? per_byte : 1);
  const int64_t block = t.node.integer("block_size", 128);
  require(block > 0, "its block size must be positive");
  require(columns % per_byte == 0, "rows that do not fill whole bytes are not supported");
  const int64_t blocks = ceil_div(columns, block);
  require(t.shape(Scales) == Dims{rows, blocks}, "its scales must be {}", Dims{rows, blocks});
  const DType dtype = t.dtype(Scales);
  const int64_t last = t.rank(Indices);

  const auto picked = [&](Term table) { return t.op("Gather", {table, t.in(Indices)}); };
  const auto unpacked = [&](size_t input, int64_t count) {
    const int64_t bytes = ceil_div(count, per_byte);
    const Term table = t.constant(as_matrix(t.weight(input), DType::UInt8, rows, bytes));
    const Term keys = t.cast(picked(table), DType::Int32);
    Ints sizes(last, 0);
    sizes.push_back(bytes * per_byte);
    return t.reshape(t.op("Gather", {t.constant(codes_by_byte(codes, dtype)), keys}), sizes);
  };
  const Term block_of_column = t.constant(Weight::computed(DType::Int64, {columns}, [=] {
    Ints places = all_axes(columns);
    for (int64_t& place : places) place /= block;
    return vector_of(places);
  }));
  const auto spread = [&](Term x) {
    return t.op("Gather", {x, block_of_column}, {{"axis", last}});
  };

  Term values = unpacked(Data, columns);
  if (in_bytes) {
    values = values - (t.has(Zeros) ? spread(unpacked(Zeros, blocks))
                                    : t.number(1 << (bit_width(codes) - 1), dtype));
  } else if (t.has(Zeros)) {
    require(t.shape(Zeros) == t.shape(Scales), "its scales and zero points differ in shape");
    t.needs(21);
    values = values - spread(picked(t.cast(t.in(Zeros), dtype)));
  }
  return {values * spread(picked(t.in(Scales)))};
}

}  // namespace

PrivateOperators private_block_weights() {
  return {{.name = "MatMulNBits",
           .inputs = 6,
           .attributes = {"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"},
           .translate = matmul_n_bits},
          {.name = "GatherBlockQuantized",
           .inputs = 4,
           .attributes = {"bits", "block_size", "gather_axis", "quantize_axis"},
           .translate = gather_blocks}};
}

}  // namespace onnxkit
