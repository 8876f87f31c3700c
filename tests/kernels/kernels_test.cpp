// Each kernel against plain arithmetic, on odd sizes, for each instruction set.
#include <cmath>
#include <random>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "kernels/encoding.hpp"
#include "kernels/formula.hpp"
#include "kernels/gemm.hpp"
#include "kernels/pack.hpp"
#include "kernels/transpose.hpp"
#include "support/simd.hpp"
#include "support/tensors.hpp"

namespace onnxkit::test {
namespace {

class Kernels : public EachSimd {
 protected:
  static constexpr int kTrials = 150;

  int64_t size_up_to(int64_t most) { return 1 + static_cast<int64_t>(random_() % most); }

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): tests repeat.
};
INSTANTIATE_TEST_SUITE_P(Simd, Kernels, simd_levels());

TEST_P(Kernels, ProductEqualsThePlainLoopsInEveryEncoding) {
  ThreadPool pool(2);
  for (int trial = 0; trial < kTrials; ++trial) {
    const int64_t m = trial % 3 == 0 ? 1 : size_up_to(size_up_to(2) == 1 ? 7 : 70);
    const int64_t n = size_up_to(150);
    const int64_t k = size_up_to(size_up_to(4) == 1 ? 1100 : 40);
    const Packing packing{ColumnAxis::Last, static_cast<Encoding>(size_up_to(5) - 1)};
    const Tensor a = random_floats({m, k});
    const Tensor bias = random_floats({n}, 3);
    const Tensor residual = random_floats({m, n}, 4);
    const Panels panels = pack(random_floats({k, n}, 2), packing);
    const Tensor b = unpack(panels, {k, n}, packing.axis);
    Tensor expected = residual.clone();
    Engine{}.multiply<float>({.m = m,
                              .n = n,
                              .k = k,
                              .a = {raw<float>(a), k},
                              .b = {raw<float>(b), n},
                              .c = raw<float>(expected),
                              .c_row_step = n,
                              .accumulate = true});
    for (int64_t i = 0; i < m * n; ++i)
      expected.as<float>()[i] = std::max(expected.as<float>()[i] + bias.as<float>()[i % n], 0.0F);
    Tensor actual = uninitialized(DType::Float32, {m, n});
    multiply({.rows = m,
              .a = raw<float>(a),
              .a_step = k,
              .b = panels,
              .c = raw<float>(actual),
              .c_step = n,
              .bias = raw<float>(bias),
              .residual = raw<float>(residual),
              .activation = {.kind = Unary::Clamp, .alpha = 0},
              .from_the_end = trial % 2 == 1},
             pool);
    ASSERT_THAT(actual, agrees_with(expected, {1e-5, 1e-4})) << m << " by " << n << " by " << k;
  }
}

TEST_P(Kernels, EncodingsKeepTheirPrecision) {
  const Tensor weight = random_floats({37, 5, 3, 3});
  // Half a step of each format, for values within 1; the integers may clip their extreme a little.
  for (const auto& [encoding, error] : {std::pair(Encoding::Float32, 0.0),
                                        {Encoding::Float16, 0x1p-12},
                                        {Encoding::BFloat16, 0x1p-9},
                                        {Encoding::Int8, 0x1.1p-7},
                                        {Encoding::Int4, 0x1.4p-3}}) {
    for (const ColumnAxis axis : {ColumnAxis::Last, ColumnAxis::First, ColumnAxis::Leading}) {
      EXPECT_THAT(unpack(pack(weight, {axis, encoding}), weight.shape(), axis),
                  agrees_with(weight, {0, error}));
    }
  }
}

TEST_P(Kernels, BoxCopyTransposesLikeTheWalker) {
  for (int trial = 0; trial < kTrials; ++trial) {
    constexpr std::array kTypes = {DType::UInt8, DType::UInt16, DType::Float32, DType::Int64};
    Tensor x(kTypes[trial % 4], {size_up_to(3), size_up_to(40), size_up_to(5), size_up_to(70)});
    std::generate_n(raw<char>(x), x.size() * element_size(x.dtype()),
                    [&] { return size_up_to(127); });
    Ints order = {0, 1, 2, 3};
    for (int64_t steps = size_up_to(24); steps > 0; --steps) std::ranges::next_permutation(order);
    Tensor y = uninitialized(x.dtype(), permuted(x.shape(), order));
    BoxCopy(y.shape(), {permuted(dense_strides(x.shape()), order)}, {dense_strides(y.shape())})
        .run(x, y, ThreadPool::serial());
    ASSERT_TRUE(identical(y, transposed(x, order))) << to_string(y);
  }
}

TEST_P(Kernels, NoFunctionHidesANaN) {
  for (int kind = Unary::Clamp; kind <= Unary::Celu; ++kind) {
    std::vector<float> x(19, NAN);
    Unary{static_cast<Unary::Kind>(kind), 0, 6}.apply(x.data(), x.data(), std::ssize(x));
    EXPECT_THAT(x, testing::Each(testing::IsNan())) << kind;
  }
}

TEST_P(Kernels, MaxAndMinPassANaNOfEitherSide) {
  const Tensor a = vector_of(std::vector<float>{NAN, 1, 2});
  const Tensor b = vector_of(std::vector<float>{1, NAN, 2});
  for (const auto operation : {Instruction::Max, Instruction::Min}) {
    Tensor y(DType::Float32, {3});
    Formula{{{operation, 0, 1}}}.run(std::array{&a, &b}, y, ThreadPool::serial());
    EXPECT_THAT(to_vector<float>(y), testing::ElementsAre(testing::IsNan(), testing::IsNan(), 2));
  }
}

TEST_P(Kernels, FunctionsFollowTheStandardLibraryOverTheWholeRange) {
  struct Case {
    Unary unary;
    double (*exact)(double);
    double absolute;
  };
  std::vector<float> x = {0, NAN, INFINITY, -INFINITY, 1e30F, -1e30F, 88.5F, -100};
  for (int i = -4000; i < 4000; ++i)
    x.push_back(
        std::copysign(std::exp(static_cast<float>(std::abs(i)) / 200 - 15), static_cast<float>(i)));
  for (const Case& c :
       {Case{{Unary::Exp}, [](double v) { return std::exp(v); }, 1e-44},
        Case{{Unary::Tanh}, [](double v) { return std::tanh(v); }, 0},
        Case{{Unary::Erf}, [](double v) { return std::erf(v); }, 0},
        Case{{Unary::Sigmoid}, [](double v) { return 1 / (1 + std::exp(-v)); }, 1e-10},
        Case{{Unary::Gelu},
             [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; },
             3e-7},
        Case{{Unary::Elu, 2, 3}, [](double v) { return 3 * (v < 0 ? 2 * std::expm1(v) : v); }, 0},
        Case{{Unary::Softplus},
             [](double v) { return v > 50 ? v : std::log1p(std::exp(v)); },
             1e-44},
        Case{{Unary::Mish}, [](double v) { return v * std::tanh(std::log1p(std::exp(v))); }, 1e-40},
        Case{{Unary::Log}, [](double v) { return std::log(v); }, 0},
        Case{{Unary::Log1p}, [](double v) { return std::log1p(v); }, 0},
        Case{{Unary::Expm1}, [](double v) { return std::expm1(v); }, 0},
        Case{{Unary::Tan}, [](double v) { return std::tan(v); }, 0},
        Case{{Unary::Asin}, [](double v) { return std::asin(v); }, 0},
        Case{{Unary::Acos}, [](double v) { return std::acos(v); }, 0},
        Case{{Unary::Atan}, [](double v) { return std::atan(v); }, 0},
        Case{{Unary::Sinh}, [](double v) { return std::sinh(v); }, 0},
        Case{{Unary::Cosh}, [](double v) { return std::cosh(v); }, 0},
        Case{{Unary::Asinh}, [](double v) { return std::asinh(v); }, 0},
        Case{{Unary::Acosh}, [](double v) { return std::acosh(v); }, 0},
        Case{{Unary::Atanh}, [](double v) { return std::atanh(v); }, 0},
        Case{{Unary::Celu, 2}, [](double v) { return v < 0 ? 2 * std::expm1(v / 2) : v; }, 0},
        Case{{Unary::Power, 2.25F}, [](double v) { return std::pow(v, 2.25); }, 1e-44},
        Case{{Unary::Power, -7}, [](double v) { return std::pow(v, -7); }, 1e-44},
        Case{{Unary::Power, 40}, [](double v) { return std::pow(v, 40); }, 1e-44},
        Case{{Unary::Power, 0}, [](double) { return 1.0; }, 0},
        Case{{Unary::Sin}, [](double v) { return std::sin(v); }, 1e-9},
        Case{{Unary::Cos}, [](double v) { return std::cos(v); }, 1e-9}}) {
    std::vector<float> actual(x.size());
    std::vector<float> expected(x.size());
    c.unary.apply(x.data(), actual.data(), std::ssize(x));
    std::ranges::transform(x, expected.begin(), c.exact);
    EXPECT_THAT(vector_of(actual), agrees_with(vector_of(expected), {1e-6, c.absolute}))
        << int{c.unary.kind};
  }
}

}  // namespace

}  // namespace onnxkit::test
