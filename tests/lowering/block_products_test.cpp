#include "ops/interpreter.hpp"
#include "passes/storage.hpp"
#include "support/models.hpp"
#include "support/running.hpp"

namespace onnxkit::test {
namespace {

TEST(BlockProducts, TakeStoredIntegersOnlyWhenGenerating) {
  for (const auto& [encoding, bits] : {std::pair(Encoding::Int8, 8), {Encoding::Int4, 4}}) {
    Module module = parse("g (float[3,301] x, float[301,230] w) => (y) { y = MatMul(x, w) }");
    give_weights(module, 1);
    pack_weights(module, encoding);
    const std::vector<NamedValue> inputs = inputs_of(*module.graph, {{3, 301}});
    const Value expected = interpret(*module.graph, {inputs[0].value})[0];

    Executor running(module.clone(), {});
    EXPECT_EQ(kernels_in(running.usual_program().plan()), str("Product<f32,int{}>", bits));
    Executor generating(module.clone(), {.lowering = {.generating = true}});
    EXPECT_EQ(kernels_in(generating.usual_program().plan()), str("Product<s8,u{},blocks>", bits));
    // Each of 301 activations is off by up to 1/254, which adds up to about 0.025 in the mean.
    EXPECT_THAT(generating.run(inputs)[0].value, agrees_with(expected, {.absolute = 0.1}));
  }
}

}  // namespace
}  // namespace onnxkit::test
