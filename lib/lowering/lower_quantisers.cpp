// The conversions between floats and codes that no layer has taken in.
#include "lowering/quantised.hpp"

namespace onnxkit {
namespace {

struct Quantise {
  static std::string name() { return "Quantise<u8>"; }
  static void evaluate(const Call& call) {
    quantise(raw<float>(call.in(0)), raw<Code>(call.out()), call.out().size(),
             quantiser_of(call, 1), call.context.engine.pool());
  }
};

struct Dequantise {
  static std::string name() { return "Dequantise<u8>"; }
  static void evaluate(const Call& call) {
    dequantise(raw<Code>(call.in(0)), raw<float>(call.out()), call.out().size(),
               quantiser_of(call, 1), call.context.engine.pool());
  }
};

struct QuantiseToFit {
  static std::string name() { return "Quantise<u8,dynamic>"; }
  static void evaluate(const Call& call) {
    ThreadPool& pool = call.context.engine.pool();
    const Tensor& x = call.in(0);
    const Quantiser to = fitting_quantiser(raw<float>(x), x.size(), pool);
    quantise(raw<float>(x), raw<Code>(call.out()), x.size(), to, pool);
    *raw<float>(call.out(1)) = to.scale;
    *raw<Code>(call.out(2)) = static_cast<Code>(to.zero);
  }
};

/// Floats transpose far faster than bytes, and that Transpose may cancel with a float layer's.
Rule transposing_floats(bool quantises) {
  const Pattern x;
  const Pattern inner(quantises ? "QuantizeLinear" : "Transpose", {x});
  return {{quantises ? "Transpose" : "DequantizeLinear", {inner}}, [=](const Match& m) -> Edge* {
            const Node& quantiser = quantises ? m.node(inner) : m.root();
            const Node& transpose = quantises ? m.root() : m.node(inner);
            if (!QuantisedActivation::of(quantiser)) return nullptr;
            const auto converted = [&](Edge* edge) {
              return m.build(quantiser.op, {edge, quantiser.input(1), quantiser.input(2)},
                             quantiser.attributes);
            };
            const auto moved = [&](Edge* edge) {
              return m.build("Transpose", {edge}, transpose.attributes);
            };
            return quantises ? converted(moved(m[x])) : moved(converted(m[x]));
          }};
}

}  // namespace

void lower_quantisers(Lowering& lowering) {
  constexpr bool kQuantises = true;
  apply_rules(lowering.top, {transposing_floats(kQuantises), transposing_floats(!kQuantises)});
  lowering.for_each_plain_node([](Node& node) {
    if (node.op == "DynamicQuantizeLinear" && !node.input(0)->constant)
      return set_kernel(node, QuantiseToFit{});
    if (node.op != "QuantizeLinear" && node.op != "DequantizeLinear") return;
    const auto codes = QuantisedActivation::of(node);
    if (!codes || node.input(0)->constant) return;
    if (node.op == "DequantizeLinear") return set_kernel(node, Dequantise{});
    if (codes->fixed()) set_kernel(node, Quantise{});
  });
}

}  // namespace onnxkit
