#include "passes/storage.hpp"

#include "ops/interpreter.hpp"
#include "passes/infer.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

using enum Encoding;

/// One node that reads a square weight, whose values lie within plus and minus `scale`.
struct Layer {
  const char* node = "MatMul(x, w)";
  int64_t side = 64;
  float scale = 1;
  int opset = 21;

  Tensor weight() const {
    Tensor values = random_floats({side, side});
    for (float& value : values.as<float>()) value *= scale;
    return values;
  }

  Module module() const {
    Module made = parse(
        str("g (float[{0},{0}] x, float[{0},{0}] w) => (y) {{ y = {1} }}", side, node), opset);
    static_cast<Fact&>(*made.graph->inputs.back()) = Fact::of(Weight(weight()));
    made.graph->inputs.pop_back();
    infer(made).require_valid();
    return made;
  }
};

TEST(PackWeights, ChoosesTheAxisAndAnEncodingThatSuits) {
  struct Case {
    Layer layer;
    Encoding asked;
    std::optional<Packing> packing;
  };
  const auto by_columns = [](Encoding encoding) {
    return Packing{.axis = ColumnAxis::Last, .encoding = encoding};
  };
  const std::vector<Case> cases = {{{}, Float16, by_columns(Float16)},
                                   {{.node = "Gemm <transB=1> (x, w)"},
                                    Int8,
                                    Packing{.axis = ColumnAxis::First, .encoding = Int8}},
                                   {{.side = 256}, Int4, by_columns(Int4)},
                                   {{}, Int4, by_columns(Int8)},
                                   {{.side = 48}, Int8, by_columns(Float32)},
                                   {{.scale = 1e5F}, Float16, by_columns(Float32)},
                                   {{.scale = 1e-6F}, Float16, by_columns(Float32)},
                                   {{.scale = 1e5F}, BFloat16, by_columns(BFloat16)},
                                   {{.side = 3}, Float32, std::nullopt},
                                   {{.node = "Add(x, w)"}, Int8, std::nullopt}};
  for (const Case& c : cases) {
    Module module = c.layer.module();
    pack_weights(module, c.asked);
    EXPECT_TRUE(module.graph->nodes().back().input(1)->constant->packing() == c.packing)
        << "case " << &c - cases.data();
  }
}

TEST(NarrowWeights, StayWithinHalfAStep) {
  struct Case {
    Layer layer;
    Encoding asked;
    const char* operators;
    DType stored;
    /// Half of the format's widest step below 1.
    double error;
  };
  const std::vector<Case> cases = {
      {{}, Float16, "Cast MatMul", DType::Float16, 0x1p-12},
      {{}, BFloat16, "Cast MatMul", DType::BFloat16, 0x1p-9},
      {{}, Int8, "DequantizeLinear MatMul", DType::Int8, 0.5 / 127},
      {{.opset = 13}, Int8, "DequantizeLinear MatMul", DType::Int8, 0.5 / 127},
      {{.side = 260}, Int4, "DequantizeLinear MatMul", DType::Int4, 0.5 / 7}};
  for (const Case& c : cases) {
    SCOPED_TRACE(to_string(c.stored));
    Module module = c.layer.module();
    narrow_weights(module, c.asked);
    ASSERT_EQ(operators_in(module), c.operators);
    EXPECT_EQ(module.graph->nodes().front().input(0)->type.dtype, c.stored);
    Tensor identity(DType::Float32, {c.layer.side, c.layer.side});
    for (int64_t i = 0; i < c.layer.side; ++i) raw<float>(identity)[i * (c.layer.side + 1)] = 1;
    EXPECT_THAT(interpret(*module.graph, {identity}).at(0),
                agrees_with(c.layer.weight(), {.relative = 0, .absolute = c.error}));
  }
}

TEST(NarrowWeights, RefuseAnOpsetThatLacksTheType) {
  Module module = Layer{.opset = 17}.module();
  EXPECT_THAT([&] { narrow_weights(module, Int4); }, is_refused("need opset 21"));
}

}  // namespace
}  // namespace onnxkit::test
