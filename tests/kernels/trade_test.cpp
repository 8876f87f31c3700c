// A product that trades multiplications for additions: each output is as good as its own terms
// allow.
#include "kernels/trade.hpp"

#include <cmath>
#include <functional>

#include "kernels/pack.hpp"
#include "support/allocations.hpp"
#include "support/plain_layer.hpp"
#include "support/simd.hpp"

namespace onnxkit::test {
namespace {

class Trading : public EachSimd {
 protected:
  /// With any other instruction set, the same products are plain.
  static bool trades() { return current_simd() == Simd::Avx512; }
};
INSTANTIATE_TEST_SUITE_P(Simd, Trading, simd_levels());

/// As a share of the sum of the terms' magnitudes. The bound of a direct float32 sum of as many
/// terms as the shallowest of these products has is 128 roundings.
constexpr double kError = 64 * 0x1p-24;

struct Element {
  /// A row of a, or a column of b.
  int64_t line;
  int64_t k;
  float value;
};

struct Edit {
  const char* name;
  std::function<float(Element)> apply;
};

struct Operands {
  int64_t rows = 43, depth = 128, columns = 8 * kWidestTile + 7;
  Tensor a = noise({rows, depth}, 1);
  /// A row for each column.
  Tensor b = noise({columns, depth}, 2);
  Tensor c{DType::Float32, {rows, columns}};
  Panels panels{};

  void edit(Tensor& lines, const Edit& how) const {
    for (int64_t i = 0; i < lines.size(); ++i) {
      float& value = lines.as<float>()[i];
      value = how.apply({.line = i / depth, .k = i % depth, .value = value});
    }
  }

  Gemm product(const Trade* trade) {
    panels = pack(b, {ColumnAxis::First, Encoding::Float32});
    return {.rows = rows,
            .a = raw<float>(a),
            .a_step = depth,
            .b = panels,
            .c = raw<float>(c),
            .c_step = columns,
            .trade = trade};
  }

  std::vector<PlainSum> sums(int64_t first_rows) const {
    std::vector<PlainSum> result(first_rows * columns);
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      const float* row = raw<float>(a) + i / columns * depth;
      const float* column = raw<float>(b) + i % columns * depth;
      result[i] = plain_dot(row, column, depth);
    }
    return result;
  }
};

Edit spot(const char* name, float value) {
  return {name, [=](Element e) { return e.line == 7 && e.k == 5 ? value : e.value; }};
}

Edit neighbours(const char* name, float value) {
  return {name, [=](Element e) { return e.k == 4 || e.k == 5 ? value : e.value; }};
}

Edit scaled(const char* name, float factor) {
  return {name, [=](Element e) { return factor * e.value; }};
}

std::vector<Edit> edits_of_either() {
  return {
      scaled("noise", 1),
      scaled("small", 1e-9F),
      scaled("large", 1e9F),
      scaled("tiny", 1e-14F),
      scaled("huge", 1e14F),
      {"ones", [](Element) { return 1.0F; }},
      {"positive", [](Element e) { return std::abs(e.value); }},
      {"signs in step with the groups",
       [](Element e) { return e.k % kTradeGroup == 4 ? -1.0F : 1.0F; }},
      {"a fifth zeros", [](Element e) { return e.k % 5 == 0 ? 0 : e.value; }},
      {"after a ReLU", [](Element e) { return std::max(e.value + 0.3F, 0.0F); }},
      {"only the first half", [](Element e) { return e.k < 64 ? 1.0F : 0; }},
      {"only the second half", [](Element e) { return e.k < 64 ? 0 : 1.0F; }},
      {"one-hot", [](Element e) { return e.k == e.line ? 1.0F : 0; }},
      {"a line of zeros", [](Element e) { return e.line == 7 ? 0 : e.value; }},
      {"a faint line", [](Element e) { return e.line == 7 ? e.value / 3 : e.value; }},
      {"a dark line", [](Element e) { return e.line == 7 ? e.value * 1e-4F : e.value; }},
      {"lines of many sizes",
       [](Element e) { return std::ldexp(e.value, static_cast<int>(e.line % 9)); }},
      {"blind to a channel", [](Element e) { return e.k == 5 ? 0 : e.value; }},
      neighbours("two neighbours of 4", 4),
      neighbours("two neighbours of 12", 12),
      neighbours("two neighbours of 25", 25),
      spot("a spot of 30", 30),
      spot("a spot of 1e6", 1e6F),
      spot("an infinity", INFINITY),
      spot("a NaN", NAN),
  };
}

TEST(Trade, EachOutputIsAsGoodAsItsOwnTermsAllow) {
  // Two tiles have every row that an edit singles out.
  constexpr int64_t kRowsToCheck = 10;
  for (const Edit& weights : edits_of_either()) {
    Operands operands;
    operands.edit(operands.b, weights);
    const Trade trade;
    const Gemm product = operands.product(&trade);
    const Tensor unedited = operands.a.clone();
    for (const Edit& input : edits_of_either()) {
      std::ranges::copy(unedited.as<float>(), raw<float>(operands.a));
      operands.edit(operands.a, input);
      multiply(product);
      EXPECT_LE(worst_error(operands.c, operands.sums(kRowsToCheck)), kError)
          << input.name << ", " << weights.name;
    }
  }
}

TEST_P(Trading, ThreadsShareAnyShapeWithItsEpilogue) {
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    for (Operands operands : {Operands{},
                              {.rows = 125, .depth = 144},
                              {.depth = 1104, .columns = 135},
                              {.rows = 250, .depth = 1040, .columns = 64}}) {
      const Trade trade;
      Gemm product = operands.product(&trade);
      const Tensor bias = noise({operands.columns}, 3);
      const Tensor residual = noise(operands.c.shape(), 4);
      std::ranges::copy(residual.as<float>(), product.c);
      product.bias = raw<float>(bias);
      product.residual = product.c;
      product.activation = {Unary::Abs};
      std::vector<PlainSum> sums = operands.sums(operands.rows);
      for (int64_t i = 0; i < residual.size(); ++i)
        sums[i].value =
            std::abs(sums[i].value + bias.as<float>()[i % bias.size()] + residual.as<float>()[i]);
      multiply(product, pool);
      EXPECT_LE(worst_error(operands.c, sums), kError) << operands.rows << " by " << operands.depth;
    }
  }
}

TEST_P(Trading, OnlyWhatDoesNotSuitStaysPlain) {
  Operands operands{.rows = 40};
  operands.edit(operands.a, spot("in the second tile", 1e3F));
  operands.edit(operands.b,
                {"in the second block", [](Element e) { return e.line == 70 ? 0 : e.value; }});
  multiply(operands.product(nullptr));
  const Tensor plain = operands.c.clone();
  const Trade trade;
  multiply(operands.product(&trade));
  const auto is_traded = [&](int64_t row, int64_t block) {
    const int64_t at = row * operands.columns + block * kWidestTile;
    return !std::ranges::equal(plain.as<float>().subspan(at, kWidestTile),
                               operands.c.as<float>().subspan(at, kWidestTile));
  };
  EXPECT_EQ(is_traded(4, 0), trades());
  EXPECT_EQ(is_traded(39, 3), trades());
  EXPECT_FALSE(is_traded(7, 0));
  EXPECT_FALSE(is_traded(4, 1));
}

TEST_P(Trading, NewRowsInTheSamePlaceAreScaledAnewAndAllocateNothing) {
  Operands operands;
  const Trade trade;
  const Gemm product = operands.product(&trade);
  multiply(product);
  operands.edit(operands.a, scaled("others", -300));
  const int64_t before = allocations();
  multiply(product);
  EXPECT_EQ(allocations(), before);
  EXPECT_LE(worst_error(operands.c, operands.sums(operands.rows)), kError);
}

TEST_P(Trading, ItIsOfferedForLargeMatricesOfFloats) {
  EXPECT_EQ(trade_for({.depth = 128, .columns = 1024}) != nullptr, adds_beside_multiplying());
  EXPECT_EQ(trade_for({.depth = 136, .columns = 1024}), nullptr);
  EXPECT_EQ(trade_for({.depth = 112, .columns = 1024}), nullptr);
  EXPECT_EQ(trade_for({.depth = 1024, .columns = 128}), nullptr);
  EXPECT_EQ(trade_for({.depth = 128, .columns = 512}), nullptr);
  EXPECT_EQ(trade_for({.depth = 128, .columns = 1024, .encoding = Encoding::Float16}), nullptr);
}

}  // namespace
}  // namespace onnxkit::test
