// Each heavy node on a slow path says why it is there.
#include "support/models.hpp"
#include "support/running.hpp"

namespace onnxkit::test {
namespace {

TEST(Lowering, SaysWhyANodeIsSlow) {
  struct Case {
    std::string model;
    size_t weights;
    std::string reason;
  };
  const std::vector<Case> cases = {
      {"g (double[1,2,5] x, double[3,2,1] w) => (y) { y = Conv(x, w) }", 2, "computes in float64"},
      {"g (float[1,2,5] x, float[3,2,1] w) => (y) { y = Conv(x, w) }", 2, "not constant"},
      {"g (float[1,4,5] x, float[4,2,1] w) => (y) { y = ConvTranspose <group=2> (x, w) }", 1,
       "has groups"},
      {"g (float[1,2,5] x) => (y, i) { y, i = MaxPool <kernel_shape=[2]> (x) }", 1, "indices"},
      {"g (float[3,2] x, float[3,4] w) => (y) { y = Gemm <transA=1> (x, w) }", 1, "transposed"},
      {"g (float[5,1,3] x, float[1,6,3] w, float[1,6,2] r) => (y) { y = GRU <hidden_size=2, "
       "clip=1.0> (x, w, r) }",
       1, "clip"},
      {"g (float[1,4,5,5] x) => (y) { y = LRN <size=3> (x) }", 1, "no fast kernel"},
      {"g (float[2,3,3] q) => (y) { s = MatMul(q, q) p = Softmax <axis=1> (s) y = MatMul(p, q) }",
       1, "not over the keys"},
      {"g (float[2,3,3] q) => (y, p) { s = MatMul(q, q) p = Softmax(s) y = MatMul(p, q) }", 1,
       "other readers"}};
  for (const auto& [model, weights, reason] : cases) {
    Module module = parse(model);
    give_weights(module, weights);
    Executor executor(std::move(module), {});
    EXPECT_THAT(executor.usual_program().plan().steps.back().node->why_slow,
                testing::HasSubstr(reason))
        << model;
  }
}

TEST(Lowering, UsesWinogradOnlyForRepeatedRunsThatNeedNotBeExact) {
  const auto kernels = [](const LoweringOptions& options) {
    Module module = parse("g (float[1,32,h,w] x, float[32,32,3,3] k) => (y) { y = Conv(x, k) }");
    give_weights(module, 1);
    return kernels_in(Executor(std::move(module), {.lowering = options}).usual_program().plan());
  };
  EXPECT_EQ(kernels({.repeated = true}), "Transpose Convolution<winograd> Transpose");
  EXPECT_EQ(kernels({.repeated = true, .exact = true}),
            "Transpose Convolution<direct,f32> Transpose");
  EXPECT_EQ(kernels({}), "Transpose Convolution<direct,f32> Transpose");
}

}  // namespace
}  // namespace onnxkit::test
