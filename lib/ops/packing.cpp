// Pack and Unpack. A row's codes go in groups, each one number in the radix, and the numbers' bits
// follow one another from the lowest bit of the first word on.
#include <bit>

#include "ops/axes.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

struct Grouping {
  int64_t radix, size;
  /// The number of different groups, and the bits for one.
  int64_t count = 1, bits = 0;

  explicit Grouping(const Node& node)
      : radix(node.integer("radix", 0)), size(node.integer("group_size", 1)) {
    const bool by_bits = node.attributes.has("bits");
    require(by_bits != node.attributes.has("radix") && by_bits != node.attributes.has("group_size"),
            "it needs either bits, or radix and group_size");
    if (by_bits)
      radix =
          node.integer("bits") >= 1 && node.integer("bits") <= 8 ? 1 << node.integer("bits") : 0;
    require(radix >= 2 && radix <= 256 && size > 0, "its codes must have from 2 to 256 values");
    for (int64_t i = 0; i < size; ++i) count = checked_multiply(count, radix);
    bits = std::bit_width(static_cast<std::uint64_t>(count - 1));
  }

  Dim words_for(const Dim& codes, DType word) const {
    return ceil_div(ceil_div(codes, size) * bits, bit_width(word));
  }
};

constexpr TypeSet kWords = {DType::UInt8, DType::UInt32};

int64_t axis_of(const Node& node, int64_t rank) {
  return normal_axis(node.integer("axis", -1), rank);
}

void infer_pack(Inference& in) {
  const DType word =
      dtype_from_onnx(in.node.integer("output_type", static_cast<int>(DType::UInt8)));
  require(kWords.contains(word), "its output_type cannot be {}", word);
  in.set_dtype(0, word);
  const Grouping grouping(in.node);
  Dims shape = in.shape(0);
  Dim& length = shape[axis_of(in.node, in.rank(0))];
  length = grouping.words_for(length, word);
  in.set_shape(0, shape);
}

void infer_unpack(Inference& in) {
  in.set_dtype(0, DType::UInt8);
  in.expect_type(1, {DType::Int64});
  in.expect_shape(1, {});
  const Grouping grouping(in.node);
  Dims shape = in.shape(0);
  Dim& length = shape[axis_of(in.node, in.rank(0))];
  const Dim count = in.elements(1).at(0);
  require(assume_at_most(0, count), "its count cannot be {}", count);
  require(in.dtype(0) == DType::Undefined ||
              assume_equal(length, grouping.words_for(count, in.dtype(0))),
          "{} words do not hold exactly {} codes", length, count);
  length = count.is_known() ? count : Dim::unknown();
  in.set_shape(0, shape);
}

/// The bytes of one row of words, which are little-endian.
struct PackedRow {
  AxisSplit split;
  int64_t line, width;

  int64_t byte_with(int64_t bit) const {
    return (split.start_of(line) + bit / 8 / width * split.inner) * width + bit / 8 % width;
  }
};

void evaluate_pack(const Call& call) {
  const Grouping grouping(call.node);
  const int64_t axis = axis_of(call.node, call.in(0).rank());
  const AxisSplit codes = split_at(call.in(0).shape(), axis);
  auto* bytes = raw<std::uint8_t>(call.out());
  std::fill_n(bytes, call.out().byte_size(), 0);
  for (int64_t line = 0; line < codes.outer * codes.inner; ++line) {
    const PackedRow row{split_at(call.out().shape(), axis), line,
                        bit_width(call.out().dtype()) / 8};
    for (int64_t first = 0, bit = 0; first < codes.size; first += grouping.size) {
      int64_t group = 0;
      for (int64_t i = std::min(first + grouping.size, codes.size) - 1; i >= first; --i) {
        const int64_t code = raw<std::uint8_t>(call.in(0))[codes.start_of(line) + i * codes.inner];
        require(code < grouping.radix, "the code {} is not below {}", code, grouping.radix);
        group = group * grouping.radix + code;
      }
      for (int64_t k = 0; k < grouping.bits; ++k, ++bit)
        bytes[row.byte_with(bit)] |= (group >> k & 1) << bit % 8;
    }
  }
}

void evaluate_unpack(const Call& call) {
  const Grouping grouping(call.node);
  const int64_t axis = axis_of(call.node, call.in(0).rank());
  const AxisSplit codes = split_at(call.out().shape(), axis);
  const auto* bytes = raw<std::uint8_t>(call.in(0));
  for (int64_t line = 0; line < codes.outer * codes.inner; ++line) {
    const PackedRow row{split_at(call.in(0).shape(), axis), line,
                        bit_width(call.in(0).dtype()) / 8};
    for (int64_t first = 0, bit = 0; first < codes.size; first += grouping.size) {
      int64_t group = 0;
      for (int64_t k = 0; k < grouping.bits; ++k, ++bit)
        group |= int64_t{bytes[row.byte_with(bit)] >> bit % 8 & 1} << k;
      require(group < grouping.count, "{} is no group of {} codes below {}", group, grouping.size,
              grouping.radix);
      for (int64_t i = first; i < std::min(first + grouping.size, codes.size);
           ++i, group /= grouping.radix)
        raw<std::uint8_t>(call.out())[codes.start_of(line) + i * codes.inner] =
            group % grouping.radix;
    }
  }
}

}  // namespace

Operators packing_operators() {
  return {{.name = "Pack", .types = {DType::UInt8}, .infer = infer_pack, .evaluate = evaluate_pack},
          {.name = "Unpack",
           .inputs = {2},
           .types = kWords,
           .infer = infer_unpack,
           .evaluate = evaluate_unpack}};
}

}  // namespace onnxkit
