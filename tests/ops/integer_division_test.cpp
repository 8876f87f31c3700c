#include <random>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "support/models.hpp"
#include "support/simd.hpp"

namespace onnxkit::test {
namespace {

class Dividing : public EachSimd {};
INSTANTIATE_TEST_SUITE_P(Simd, Dividing, simd_levels());

/// The extremes and their neighbours, and seeded numbers of every size.
template <class T>
std::vector<int64_t> numbers_of() {
  constexpr int64_t kLowest = std::numeric_limits<T>::lowest();
  constexpr int64_t kHighest = std::numeric_limits<T>::max();
  std::vector<int64_t> numbers = {kLowest, kLowest + 1, kHighest - 1, kHighest, 0, 1, 2, 3, 49};
  numbers.push_back(static_cast<T>(-1));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  for (size_t i = 0; i < 64; ++i)
    numbers.push_back(static_cast<T>(random()) >> i % (8 * sizeof(T)));
  return numbers;
}

/// Against the processor's own division, in 64 bits.
template <class T>
void expect_exact_division() {
  std::vector<T> dividends;
  std::vector<T> divisors;
  std::array<std::vector<T>, 3> expected;
  const std::vector<int64_t> numbers = numbers_of<T>();
  for (const int64_t a : numbers) {
    for (const int64_t b : numbers) {
      if (b == 0) continue;
      dividends.push_back(static_cast<T>(a));
      divisors.push_back(static_cast<T>(b));
      expected[0].push_back(static_cast<T>(a / b));
      expected[1].push_back(static_cast<T>(a % b));
      expected[2].push_back(static_cast<T>((a % b + b) % b));
    }
  }
  const std::vector<Value> results =
      outputs_of(str("g ({0}[n] a, {0}[n] b) => (q, r, m) "
                     "{{ q = Div(a, b) r = Mod <fmod=1> (a, b) m = Mod(a, b) }}",
                     kDTypeOf<T>),
                 {vector_of(dividends), vector_of(divisors)});
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_EQ(to_vector<T>(results[i].tensor()), expected[i]) << "output " << i;
}

TEST_P(Dividing, NarrowIntegersAreExact) {
  expect_exact_division<std::int32_t>();
  expect_exact_division<std::uint8_t>();
}

TEST_P(Dividing, AZeroIsRefusedWhereverItStands) {
  for (const char* op : {"Div", "Mod"}) {
    const std::string model = str("g (int32[n] a, int32[m] b) => (y) {{ y = {}(a, b) }}", op);
    for (const size_t place : {0, 37, 98}) {
      std::vector<std::int32_t> divisors(99, 1);
      divisors[place] = 0;
      const auto run = [&] {
        output_of(model, {vector_of<std::int32_t>({7}), vector_of(divisors)});
      };
      EXPECT_THAT(run, is_refused("divided by zero"));
    }
    const Tensor none(DType::Int32, {0});
    EXPECT_THAT(output_of(model, {none, vector_of<std::int32_t>({0})}), agrees_with(none));
  }
}

}  // namespace
}  // namespace onnxkit::test
