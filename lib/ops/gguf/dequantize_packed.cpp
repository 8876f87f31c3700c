// DequantizePacked. Each of GGUF's formats is a formula for the i-th element of a block.
#include <bit>
#include <cmath>
#include <cstring>

#include "core/halves.hpp"
#include "core/text.hpp"
#include "ops/families.hpp"
#include "ops/gguf/codebooks.hpp"

namespace onnxkit {
namespace {

// NOLINTBEGIN(bugprone-integer-division): quotients pick a group, and are meant to be whole.

float from_half(std::uint16_t bits) {
  float value = 0;
  decode_halves(DType::Float16, {&bits, 1}, &value);
  return value;
}

struct Block {
  const std::uint8_t* bytes;

  template <class T>
  T read(int at) const {
    T value;
    std::memcpy(&value, bytes + at, sizeof(T));
    return value;
  }
  int byte(int at) const { return bytes[at]; }
  int word(int at) const { return read<std::uint16_t>(at); }
  float half(int at) const { return from_half(word(at)); }

  /// Fields of `width` bits from `at` on. Each run of `run` bytes holds its first fields in their
  /// lowest bits, the next ones above those, and so on.
  int field(int at, int width, int run, int i) const {
    const int per_run = run * 8 / width;
    return bytes[at + i / per_run * run + i % run] >> (i % per_run / run * width) &
           ((1 << width) - 1);
  }
};

constexpr std::array kIq4Values = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};
/// Twice those of float4.
constexpr std::array kFp4Values = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
constexpr std::array kIq1Values = {0.F, 1.F, -1.F};
constexpr std::array kIq2Values = {8, 25, 43};
constexpr std::array kIq3Values = {4, 12, 20, 28, 36, 44, 52, 62};

int five_bits(Block b, int at, int i) {
  return b.field(at, 1, 1, i) << 4 | b.field(at + 4, 4, 16, i);
}

/// Eight scales and eight minimums, of six bits each, share twelve bytes.
float with_k_scales(Block b, int code, int i) {
  const int j = i / 32;
  const int scale = j < 4 ? b.byte(4 + j) & 63 : (b.byte(8 + j) & 15) | b.byte(j) >> 6 << 4;
  const int least = j < 4 ? b.byte(8 + j) & 63 : b.byte(8 + j) >> 4 | b.byte(4 + j) >> 6 << 4;
  return b.half(0) * scale * code - b.half(2) * least;
}

float q3_k(Block b, int i) {
  const int scale = (b.field(96, 4, 8, i / 16) | b.field(104, 2, 4, i / 16) << 4) - 32;
  return b.half(108) * scale * (b.field(32, 2, 32, i) - 4 + 4 * b.field(0, 1, 32, i));
}

/// Five digits of base 3 are a fraction in one byte, the first in front.
float tq1_0(Block b, int i) {
  constexpr std::array kPowers = {1, 3, 9, 27, 81};
  const int run = i < 160 ? 32 : 16 >> (i < 240 ? 0 : 2);
  const int start = i < 160 ? 0 : 48 - 16 * (i < 240 ? 1 : 0);
  const int place = i - 5 * start;
  return b.half(52) * ((b.byte(start + place % run) * kPowers.at(place / run) & 255) * 3 / 256 - 1);
}

float nvfp4(Block b, int i) {
  const int code = b.byte(i / 16);
  const int exponent = code >> 3 & 15;
  const float scale = std::ldexp((code & 7) + (exponent > 0 ? 8 : 0), std::max(exponent, 1) - 11);
  return (code == 127 ? 0 : scale) * kFp4Values.at(b.field(4, 4, 8, i));
}

int sign_in(int signs, int i) { return 1 - 2 * (signs >> i % 8 & 1); }

/// The eighth sign makes the number of negative ones even.
int sign_in_seven(std::uint32_t signs, int i) {
  return sign_in((signs & 127) | std::popcount(signs & 127) << 7, i);
}

float iq2(Block b, const Codebook& book, int row, int scale, int i) {
  return b.half(0) * (0.5F + scale) * 0.25F * kIq2Values.at(book.digit(row, i % 8));
}

float iq2_xxs(Block b, int i) {
  const auto extra = b.read<std::uint32_t>(6 + i / 32 * 8);
  return iq2(b, kIq2Xxs, b.byte(2 + i / 32 * 8 + i / 8 % 4), extra >> 28, i) *
         sign_in_seven(extra >> (i / 8 % 4 * 7), i);
}

float iq2_xs(Block b, int i) {
  const int word = b.word(2 + i / 8 * 2);
  return iq2(b, kIq2Xs, word & 511, b.field(66, 4, 1, i / 16), i) * sign_in_seven(word >> 9, i);
}

float iq2_s(Block b, int i) {
  const int row = b.byte(2 + i / 8) | b.field(66, 2, 1, i / 8) << 8;
  return iq2(b, kIq2S, row, b.field(74, 4, 1, i / 16), i) * sign_in(b.byte(34 + i / 8), i);
}

float iq3_xxs(Block b, int i) {
  const auto extra = b.read<std::uint32_t>(66 + i / 32 * 4);
  return b.half(0) * (0.5F + (extra >> 28)) * 0.5F *
         kIq3Values.at(kIq3Xxs.digit(b.byte(2 + i / 4), i % 4)) *
         sign_in_seven(extra >> (i / 8 % 4 * 7), i);
}

float iq3_s(Block b, int i) {
  const int row = b.byte(2 + i / 4) | b.field(66, 1, 1, i / 4) << 8;
  return b.half(0) * (1 + 2 * b.field(106, 4, 1, i / 32)) * (1 + 2 * kIq3S.digit(row, i % 4)) *
         sign_in(b.byte(74 + i / 8), i);
}

float iq1(int row, bool is_below, int i) {
  return kIq1Values.at(kIq1S.digit(row, i % 8)) + (is_below ? -0.125F : 0.125F);
}

float iq1_s(Block b, int i) {
  const int high = b.word(34 + i / 32 * 2);
  const int row = b.byte(2 + i / 8) | (high >> (i / 8 % 4 * 3) & 7) << 8;
  return b.half(0) * (2 * (high >> 12 & 7) + 1) * iq1(row, high >> 15 != 0, i);
}

/// The block's own scale is spread over the top nibbles of four words.
float iq1_m(Block b, int i) {
  int scale_bits = 0;
  for (int k = 0; k < 4; ++k) scale_bits |= b.word(48 + 2 * k) >> 12 << 4 * k;
  const int high = b.field(32, 4, 1, i / 8);
  const int scale = b.word(48 + i / 64 * 2) >> (i / 16 % 4 * 3) & 7;
  return from_half(scale_bits) * (2 * scale + 1) *
         iq1(b.byte(i / 8) | (high & 7) << 8, high >> 3 != 0, i);
}

struct Format {
  std::string_view name;
  int elements, bytes;
  float (*element)(Block, int);
};

constexpr auto kFormats = std::to_array<Format>({
    {"q1_0", 128, 18, [](Block b, int i) { return b.half(0) * (2 * b.field(2, 1, 1, i) - 1); }},
    {"q2_0", 64, 18, [](Block b, int i) { return b.half(0) * (b.field(2, 2, 1, i) - 1); }},
    {"q4_0", 32, 18, [](Block b, int i) { return b.half(0) * (b.field(2, 4, 16, i) - 8); }},
    {"q4_1", 32, 20, [](Block b, int i) { return b.half(0) * b.field(4, 4, 16, i) + b.half(2); }},
    {"q5_0", 32, 22, [](Block b, int i) { return b.half(0) * (five_bits(b, 2, i) - 16); }},
    {"q5_1", 32, 24, [](Block b, int i) { return b.half(0) * five_bits(b, 4, i) + b.half(2); }},
    {"q8_0", 32, 34, [](Block b, int i) { return b.half(0) * b.read<std::int8_t>(2 + i); }},
    {"q8_1", 32, 36, [](Block b, int i) { return b.half(0) * b.read<std::int8_t>(4 + i); }},
    {"q2_k", 256, 84,
     [](Block b, int i) {
       return b.half(80) * (b.byte(i / 16) & 15) * b.field(16, 2, 32, i) -
              b.half(82) * (b.byte(i / 16) >> 4);
     }},
    {"q3_k", 256, 110, q3_k},
    {"q4_k", 256, 144, [](Block b, int i) { return with_k_scales(b, b.field(16, 4, 32, i), i); }},
    {"q5_k", 256, 176,
     [](Block b, int i) {
       return with_k_scales(b, b.field(48, 4, 32, i) | b.field(16, 1, 32, i) << 4, i);
     }},
    {"q6_k", 256, 210,
     [](Block b, int i) {
       return b.half(208) * b.read<std::int8_t>(192 + i / 16) *
              ((b.field(0, 4, 64, i) | b.field(128, 2, 32, i) << 4) - 32);
     }},
    {"q8_k", 256, 292,
     [](Block b, int i) { return b.read<float>(0) * b.read<std::int8_t>(4 + i); }},
    {"iq1_s", 256, 50, iq1_s},
    {"iq1_m", 256, 56, iq1_m},
    {"iq2_xxs", 256, 66, iq2_xxs},
    {"iq2_xs", 256, 74, iq2_xs},
    {"iq2_s", 256, 82, iq2_s},
    {"iq3_xxs", 256, 98, iq3_xxs},
    {"iq3_s", 256, 110, iq3_s},
    {"iq4_nl", 32, 18,
     [](Block b, int i) { return b.half(0) * kIq4Values.at(b.field(2, 4, 16, i)); }},
    {"iq4_xs", 256, 136,
     [](Block b, int i) {
       return b.half(0) * ((b.field(4, 4, 1, i / 32) | b.field(2, 2, 1, i / 32) << 4) - 32) *
              kIq4Values.at(b.field(8, 4, 16, i));
     }},
    {"tq1_0", 256, 54, tq1_0},
    {"tq2_0", 256, 66, [](Block b, int i) { return b.half(64) * (b.field(0, 2, 32, i) - 1); }},
    {"mxfp4", 32, 17,
     [](Block b, int i) {
       return std::ldexp(1.F, b.byte(0) - 128) * kFp4Values.at(b.field(1, 4, 16, i));
     }},
    {"nvfp4", 64, 36, nvfp4},
});

// NOLINTEND(bugprone-integer-division)

const Format& format_of(const Node& node) {
  const auto name = node.attributes.get<std::string>("format");
  const auto* const found = std::ranges::find_if(
      kFormats, [&](const Format& format) { return name == str("gguf:{}", format.name); });
  if (found == kFormats.end()) fail("the format {} is not known", quote(name));
  return *found;
}

void infer_packed(Inference& in) {
  const Format& format = format_of(in.node);
  const DType dtype = dtype_from_onnx(in.node.integer("output_dtype", 1));
  require(kFloats.contains(dtype), "its output_dtype cannot be {}", dtype);
  const Shape shape = in.node.attributes.get<Ints>("shape");
  require(!shape.empty() && shape.back() % format.elements == 0,
          "the rows of {} are not whole blocks of {}", shape, format.elements);
  in.set_dtype(0, dtype);
  in.set_shape(0, to_dims(shape));
  in.expect_shape(0, {checked_multiply(element_count(shape) / format.elements, format.bytes)});
}

void evaluate_packed(const Call& call) {
  const Format& format = format_of(call.node);
  Tensor values = uninitialized(DType::Float32, call.out().shape());
  auto* next = raw<float>(values);
  for (int64_t at = 0; at < call.in(0).size(); at += format.bytes) {
    for (int i = 0; i < format.elements; ++i)
      *next++ = format.element({raw<std::uint8_t>(call.in(0)) + at}, i);
  }
  cast_into(values, call.out());
}

}  // namespace

Operators gguf_operators() {
  return {{.name = "DequantizePacked",
           .types = {DType::UInt8},
           .infer = infer_packed,
           .evaluate = evaluate_packed}};
}

}  // namespace onnxkit
