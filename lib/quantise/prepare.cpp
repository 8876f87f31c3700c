#include "core/halves.hpp"
#include "graph/edit.hpp"
#include "graph/weights.hpp"
#include "lowering/widen_halves.hpp"
#include "passes/functions.hpp"
#include "passes/opsets/change.hpp"
#include "passes/private_operators/standardise.hpp"
#include "passes/simplify.hpp"
#include "quantise/recipe.hpp"

namespace onnxkit {
namespace {

void require_unquantised(const Module& module, Quantization to) {
  static const std::set<std::string_view> operators = {"DequantizeLinear", "QuantizeLinear",
                                                       "MatMulInteger",    "ConvInteger",
                                                       "QLinearConv",      "QLinearMatMul"};
  constexpr const char* kHint = "start from the float32 original";
  for_each_node(*module.graph, [&](const Node& node) {
    if (operators.contains(node.op))
      throw Error(str("the model is quantised already: it has {}", describe(node)), kHint);
  });
  int64_t halves = 0;
  for_each_weight(module, [&](const std::string&, const Weight& weight) {
    if (weight.packing() && weight.packing()->encoding >= Encoding::Int8)
      throw Error("the model is quantised already: its weights are stored as integers", kHint);
    halves += (is_half(weight.dtype()) ? 1 : -1) * weight.size();
  });
  require(to != Quantization::F16 || halves <= 0, "the model has 16-bit weights already");
}

void move_up(Module& module, int64_t opset, const std::string& why) {
  const int64_t current = module.opsets.try_emplace("", opset).first->second;
  if (current >= opset) return;
  if (current < kOldestOpset)
    throw Error(str("{} opset {}, and the model's is too old to move there directly", why, opset),
                str("convert it with --opset {} first", kOldestOpset));
  raise_opset(module, opset);
  note("{} opset {}, so the model moves up from {}", why, opset, current);
}

void name_uniquely(Graph& top) {
  std::set<std::string> taken;
  for_each_graph(top, [&](Graph& graph) {
    const auto claim = [&](Edge* edge) {
      const std::string wanted = edge->name;
      for (int n = 2; !wanted.empty() && !taken.insert(edge->name).second; ++n)
        edge->name = str("{}_{}", wanted, n);
    };
    std::ranges::for_each(graph.inputs, claim);
    for (const Node& node : graph.nodes()) std::ranges::for_each(node.outputs(), claim);
  });
}

}  // namespace

Module prepared(Module module, const QuantizeOptions& options) {
  inline_functions(module, Inlining::Local);
  if (const auto need = spell_out_private_operators(module)) {
    move_up(module, need->opset, need->node + " needs");
    spell_out_private_operators(module);
  }
  require_standard(module);
  require_unquantised(module, options.to);
  if (std::ranges::any_of(module.graph->inputs,
                          [](const Edge* input) { return input->default_value.has_value(); }))
    note("taking the inputs that have a default as constants");
  freeze_defaults(*module.graph);
  if (options.to != Quantization::F16) {
    widen_halves(module);
    for_each_graph(*module.graph, [&](Graph& graph) {
      for (Node& node : graph.nodes()) {
        if (node.op == "Cast") node.opset = module.opsets.at("");
      }
    });
  }
  simplify(module);
  const std::vector<Layer> layers = layers_of(*module.graph);
  const auto has = [&](Layer::Kind kind) {
    return std::ranges::count(layers, kind, &Layer::kind) > 0;
  };
  if (options.to == Quantization::F16) {
    move_up(module, kOldestOpset, "float16 layers need");
  } else if (has(Layer::Recurrence) || (options.to == Quantization::Int4 && has(Layer::Product))) {
    move_up(module, 21, "weights in blocks need");
  } else if (has(Layer::Product) || has(Layer::Convolution)) {
    move_up(module, 13, "scales for each channel need");
  }
  simplify(module);
  name_uniquely(*module.graph);
  return module;
}

}  // namespace onnxkit
