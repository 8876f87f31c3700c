// What ONNX's own tests leave out: statistics, refusals and extreme values.
#include <cmath>
#include <cstdlib>

#include "core/cast.hpp"
#include "core/files.hpp"
#include "reports/reports.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"
#include "verify/statistics.hpp"

namespace onnxkit::test {
namespace {

Value constant_result(const std::string& constants, const std::string& body) {
  return output_of(str("g () => (y) <{}> {{ {} }}", constants, body));
}

TEST(Random, HasTheRightMoments) {
  struct Case {
    const char* body;
    double mean, variance;
  };
  for (const Case& c :
       {Case{"y = RandomUniform <shape=[40000], low=2.0, high=4.0> ()", 3, 1.0 / 3},
        Case{"y = RandomNormal <shape=[40000], mean=1.0, scale=0.5> ()", 1, 0.25},
        Case{"y = RandomUniformLike(p)", 0.5, 1.0 / 12}, Case{"y = RandomNormalLike(p)", 0, 1},
        Case{"y = Bernoulli(p)", 0.25, 0.1875}, Case{"y = Dropout(p, half, yes)", 0.25, 0.0625},
        Case{"y = Multinomial <sample_size=40000> (logits)", 0.75, 0.1875}}) {
    const auto x =
        to_vector<double>(constant_result("float q = {0.25}, float half = {0.5}, bool yes = {1}, "
                                          "int64[1] n = {40000}, float[1,2] logits = {0,1.0986123}",
                                          str("p = Expand(q, n) {}", c.body))
                              .tensor());
    double sum = 0;
    double squares = 0;
    for (const double v : x)
      std::tie(sum, squares) = std::pair(sum + v, squares + (v - c.mean) * (v - c.mean));
    // Four standard errors.
    EXPECT_NEAR(sum / 40000, c.mean, 0.02 * std::sqrt(c.variance)) << c.body;
    EXPECT_NEAR(squares / 40000, c.variance, 0.03 * c.variance) << c.body;
  }
}

TEST(Random, RepeatsUnderASeedAndDiffersBetweenNodes) {
  const auto y = outputs_of(
      "g () => (a, b, c, d) { a = RandomNormal <shape=[4], seed=5.0> () b = RandomNormal "
      "<shape=[4], seed=5.0> () c = RandomNormal <shape=[4]> () d = RandomNormal <shape=[4]> () }");
  EXPECT_TRUE(identical(y[0].tensor(), y[1].tensor()));
  EXPECT_FALSE(identical(y[2].tensor(), y[3].tensor()));
}

TEST(Operators, KeepLargeIntegersExact) {
  const std::string numbers =
      "int64[2] a = {9007199254740993,-7}, int64 two = {2}, int64[1] none = {0}";
  EXPECT_THAT(constant_result(numbers, "y = ReduceSum(a)"),
              agrees_with(vector_of<int64_t>({9007199254740986})));
  EXPECT_THAT(constant_result(numbers, "y = Mod(a, two)"), agrees_with(vector_of<int64_t>({1, 1})));
  EXPECT_THAT(constant_result(numbers, "y = Max(two, a, none)"),
              agrees_with(vector_of<int64_t>({9007199254740993, 2})));
}

TEST(Operators, PadCutsBeforeItExtends) {
  const std::string x = "float[4] x = {1,2,3,4}, int64[2] p = {-1,5}";
  EXPECT_THAT(constant_result(x, R"(y = Pad <mode="reflect"> (x, p))"),
              agrees_with(vector_of<float>({2, 3, 4, 3, 2, 3, 4, 3})));
  EXPECT_THAT(constant_result(x, R"(y = Pad <mode="wrap"> (x, p))"),
              agrees_with(vector_of<float>({2, 3, 4, 2, 3, 4, 2, 3})));
}

TEST(Operators, ScanStacksAlongAnyAxisInEitherDirection) {
  const std::string scan = R"(
      z = Scan <num_scan_inputs=1, scan_output_axes=[-1], scan_output_directions=[1],
                body = b (float[2] v) => (w) { w = Neg(v) }> (x)
      y = Reshape(z, flat))";
  EXPECT_THAT(constant_result("float[3,2] x = {1,2,3,4,5,6}, int64[1] flat = {-1}", scan),
              agrees_with(vector_of<float>({-5, -3, -1, -6, -4, -2})));
}

TEST(Operators, ScanRefusesTurnsOfDifferentShapes) {
  const auto run = [] {
    constant_result("int64[2,1] sizes = {2,3}",
                    "y = Scan <num_scan_inputs=1, body = b (int64[1] n) => (w) "
                    "{ w = ConstantOfShape(n) }> (sizes)");
  };
  EXPECT_THAT(run, is_refused("float32[3] cannot be joined with float32[2]"));
}

TEST(Operators, RefuseWhatIsOutOfRangeAndNameTheNode) {
  const std::string constants =
      "float[2,2] x = {1,2,3,4}, int64[1] far = {5}, int64[1,1] deep = {5}, float[1,2] row = "
      "{1,2}, int64[1] zero = {0}";
  for (const auto& [body, why] : std::map<std::string, std::string>{
           {"y = Gather(x, far)", "index 5 is out of range"},
           {"y = GatherND(x, deep)", "index 5 is out of range"},
           {"y = ScatterND(x, deep, row)", "index 5 is out of range"},
           {"y = ReduceSum(x, far)", "axis 5 is out of range"},
           {"y, i = TopK(x, far)", "cannot take [5] of 2"},
           {"y = Div(far, zero)", "divided by zero"},
           {"y = Add(x, far)", "is float32, but"},
           {R"(y = Einsum <equation="ijk->i"> (x))", "does not fit the shape"},
           {R"(y = Pad <mode="up"> (x, far))", "must be one of"},
           {"s = SequenceEmpty() y = SequenceAt(s, zero)", "position 0 is out of range"}}) {
    const auto run = [&, &text = body] { constant_result(constants, text); };
    EXPECT_THAT(run, testing::AllOf(is_refused(why), is_refused("node that makes 'y'")));
  }
}

TEST(Operators, PageIsCurrent) {
  const Path page = source_folder() / "docs/operators.md";
  if (std::getenv("ONNXKIT_UPDATE") != nullptr) write_file(page, operator_page());
  EXPECT_EQ(read_file(page).view, operator_page());
}

}  // namespace

}  // namespace onnxkit::test
