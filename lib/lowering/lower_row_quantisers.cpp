// Activations that get a step for each row, as `quantize` spells that in standard operators.
#include <cmath>

#include "graph/edit.hpp"
#include "lowering/quantised.hpp"
#include "passes/infer.hpp"

namespace onnxkit {
namespace {

/// Its results are the codes and the steps.
struct QuantiseRows {
  enum Input : std::uint8_t { Values, Centre, Gain };

  RowQuantiser how;

  static std::string name() { return "Quantise<u8,rows>"; }

  static void infer(Inference& in) {
    Dims shape = in.shape(Values);
    in.set_dtype(0, DType::UInt8);
    in.set_shape(0, shape);
    shape.back() = 1;
    in.set_dtype(1, DType::Float32);
    in.set_shape(1, shape);
  }

  void evaluate(const Call& call) const {
    RowQuantiser with = how;
    with.centre = floats_or_null(call, Centre);
    with.gain = floats_or_null(call, Gain);
    quantise_rows(with, call.in(Values), raw<Code>(call.out()), raw<float>(call.out(1)),
                  call.context.engine.pool());
  }
};

bool reduces_rows(const Node& reduction) {
  const auto axes = integers_of(reduction, 1, "axes");
  return reduction.integer("keepdims", 1) == 1 &&
         (axes == Ints{-1} || axes == Ints{rank_of(*reduction.input(0)) - 1});
}

/// If `op` makes `values` with a constant for each column, steps back over it and returns that.
Edge* take_columns(Edge*& values, std::string_view op) {
  const Node* node = made_by(values, op);
  if (node == nullptr || is_doubtful(*node) || rank_of(*node->input(0)) < 1) return nullptr;
  Edge* columns = node->input(1);
  if (!varies_only_along(*columns, *node->input(0), rank_of(*node->input(0)) - 1) ||
      columns->constant->size() != node->input(0)->type.shape->back())
    return nullptr;
  values = node->input(0);
  return columns;
}

struct Spelling {
  Pattern values;
  Pattern above = Pattern::scalar(), below = Pattern::scalar(), least = Pattern::scalar();
  Pattern highest{"ReduceMax", {values}}, lowest{"ReduceMin", {values}};
  Pattern step = Pattern("Max", {(highest * above), (lowest * below), least}).shared();
  Pattern codes{"QuantizeLinear", {values / step, near(1)}};

  std::optional<RowQuantiser> settings(const Match& m) const {
    const auto result = QuantisedActivation::of(m.root());
    const Edge& x = *m[values];
    if (!result || !result->fixed() || result->fixed()->scale != 1 || !is_float32(x) ||
        rank_of(x) < 1 || x.type.shape->back().lowest() <= 0 || m.node(step).inputs().size() != 3 ||
        !reduces_rows(m.node(highest)) || !reduces_rows(m.node(lowest)))
      return std::nullopt;
    const auto number = [&](const Pattern& p) { return static_cast<float>(*scalar_value(m[p])); };
    const RowQuantiser how{.above = number(above),
                           .below = number(below),
                           .least = number(least),
                           .zero = result->fixed()->zero};
    if (!std::isnormal(how.above * how.below)) return std::nullopt;
    return how.above > 0 && how.below < 0 && how.least > 0 ? std::optional(how) : std::nullopt;
  }
};

}  // namespace

void lower_row_quantisers(Lowering& lowering) {
  const Spelling spelling;
  const auto rewrite = [&](const Match& m) -> Edge* {
    const auto how = spelling.settings(m);
    if (!how) return nullptr;
    Edge* x = m[spelling.values];
    Edge* gain = take_columns(x, "Mul");
    Edge* centre = take_columns(x, "Sub");
    // In front of the old steps, and so of all that read them.
    Node& old_steps = m.node(spelling.step);
    Node& node = old_steps.graph().add_node(m.root().op, m.opset(), {x, centre, gain}, &old_steps);
    node.kernel = operator_for(QuantiseRows{*how}, {.inputs = {0, kMany}, .outputs = {2}});
    Edge& codes = node.add_output(m.result().name);
    replace_uses(old_steps.output(), node.add_output(old_steps.output().name));
    infer_node(node);
    return &codes;
  };
  apply_rules(lowering.top, {{spelling.codes, rewrite}});
}

}  // namespace onnxkit
