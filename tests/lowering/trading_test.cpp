// Which layers trade multiplications for additions. It shows only in the last bits.
#include "support/models.hpp"
#include "support/running.hpp"
#include "support/simd.hpp"

namespace onnxkit::test {
namespace {

Tensor result_of(const std::string& text, const Shape& input, const LoweringOptions& options) {
  Module module = parse(text);
  give_weights(module, 1);
  const std::vector<NamedValue> inputs = inputs_of(*module.graph, {input});
  Executor executor(std::move(module), {.threads = 1, .lowering = options});
  return std::get<Tensor>(executor.run(inputs).at(0).value);
}

TEST(Lowering, TradesOnlyInRepeatedRunsThatNeedNotBeExact) {
  const std::vector<std::pair<std::string, Shape>> layers = {
      {"g (float[40,128] x, float[128,576] w) => (y) { y = MatMul(x, w) }", {40, 128}},
      {"g (float[1,128,8,5] x, float[576,128,1,1] w) => (y) { y = Conv(x, w) }", {1, 128, 8, 5}},
      {"g (float[1,40,128] x, float[1,576,128] w, float[1,576,144] r) => (y) "
       "{ y = LSTM <hidden_size=144> (x, w, r) }",
       {1, 40, 128}}};
  for (const auto& [text, input] : layers) {
    SCOPED_TRACE(text);
    const Tensor single = result_of(text, input, {});
    const Tensor exact = result_of(text, input, {.repeated = true, .exact = true});
    const Tensor repeated = result_of(text, input, {.repeated = true});
    EXPECT_TRUE(std::ranges::equal(exact.as<float>(), single.as<float>()));
    EXPECT_NE(std::ranges::equal(repeated.as<float>(), single.as<float>()),
              adds_beside_multiplying());
    EXPECT_THAT(Value(repeated), agrees_with(single, {1e-4, 1e-4}));
  }
}

}  // namespace
}  // namespace onnxkit::test
