// Rewrites each spelling of quantisation as DequantizeLinear, a float operator and QuantizeLinear,
// with unsigned activations.
#include "core/cast.hpp"
#include "core/strided.hpp"
#include "graph/module.hpp"
#include "lowering/quantised.hpp"

namespace onnxkit {
namespace {

bool is_single(const Edge* edge) {
  return edge != nullptr && rank_of(*edge) >= 0 && rank_of(*edge) < 2 &&
         product(*edge->type.shape) == 1;
}

bool is_bytes(const Edge& edge) {
  return TypeSet{DType::Int8, DType::UInt8}.contains(edge.type.dtype);
}

/// A layer's quantised weight, as its node has it.
struct Operand {
  Edge *codes, *scale, *zero;
  bool convolves;

  int64_t axis() const { return convolves ? 0 : 1; }
  int64_t channels() const { return codes->constant->shape()[axis()]; }

  bool is_usable() const {
    if (!codes->constant || !is_bytes(*codes) || !is_float32(*scale) ||
        (!convolves && rank_of(*codes) != 2))
      return false;
    return std::ranges::all_of(std::array{scale, zero}, [&](const Edge* parameter) {
      return parameter == nullptr ||
             (parameter->constant &&
              (is_single(parameter) || parameter->type.shape == Dims{channels()}));
    });
  }

  Edge* for_each_channel(const Match& m, const Edge* parameter) const {
    if (parameter == nullptr) return nullptr;
    Tensor values(parameter->type.dtype, {channels()});
    broadcast_into(parameter->constant->load(), values);
    return m.constant(values, "channels");
  }

  Edge* dequantised(const Match& m) const {
    return m.build("DequantizeLinear",
                   {codes, for_each_channel(m, scale), for_each_channel(m, zero)},
                   {{"axis", axis()}});
  }
};

Edge* build_layer(const Match& m, const Node& layer, const Operand& weight, Edge* x, Edge* bias) {
  Edge* result = m.build(weight.convolves ? "Conv" : "MatMul", {x, weight.dequantised(m), bias},
                         layer.attributes);
  result->producer->name = layer.name;
  return result;
}

/// QLinearConv and QLinearMatMul.
Edge* spell_out(const Match& m) {
  enum Input : std::uint8_t { X, XScale, XZero, W, WScale, WZero, YScale, YZero, Bias };
  const Node& node = m.root();
  const Operand weight{.codes = node.input(W),
                       .scale = node.input(WScale),
                       .zero = node.input(WZero),
                       .convolves = node.op == "QLinearConv"};
  const auto is_fixed = [&](Input i) {
    return is_single(node.input(i)) && node.input(i)->constant;
  };
  if (!weight.is_usable() || !is_bytes(*node.input(X)) || !is_bytes(m.result()) ||
      !std::ranges::all_of(std::array{XScale, XZero, YScale, YZero}, is_fixed) ||
      !is_float32(*node.input(XScale)) || !is_float32(*node.input(YScale)))
    return nullptr;
  Edge* bias = node.input(Bias);
  if (bias != nullptr) {
    if (bias->type.shape != Dims{weight.channels()}) return nullptr;
    Edge* scales = m.build("Mul", {weight.for_each_channel(m, weight.scale), node.input(XScale)});
    bias = m.build("DequantizeLinear", {bias, scales}, {{"axis", int64_t{0}}});
  }
  Edge* x = m.build("DequantizeLinear", {node.input(X), node.input(XScale), node.input(XZero)});
  return m.build("QuantizeLinear",
                 {build_layer(m, node, weight, x, bias), node.input(YScale), node.input(YZero)});
}

/// The integer product of dynamic quantisation, cast and scaled.
Rule scaled_integer_layer() {
  const Pattern x;
  const Pattern x_scale;
  const Pattern w = Pattern::constant();
  const Pattern w_scale = Pattern::constant();
  const Pattern layer =
      Pattern("MatMulInteger", {x, w}).rebuilt() | Pattern("ConvInteger", {x, w}).rebuilt();
  return {Pattern("Cast", {layer}) * (x_scale * w_scale).shared(), [=](const Match& m) -> Edge* {
            const Node& node = m.node(layer);
            const Operand weight{.codes = m[w],
                                 .scale = m[w_scale],
                                 .zero = node.input(3),
                                 .convolves = node.op == "ConvInteger"};
            // Behind a convolution, a list of scales would run along the last spatial axis.
            if (!is_float32(m.result()) || !weight.is_usable() || !is_single(m[x_scale]) ||
                (weight.convolves && !is_single(m[w_scale])) || m[x]->type.dtype != DType::UInt8 ||
                (node.input(2) != nullptr && !is_single(node.input(2))))
              return nullptr;
            Edge* values = m.build("DequantizeLinear", {m[x], m[x_scale], node.input(2)});
            return build_layer(m, node, weight, values, nullptr);
          }};
}

/// Adds 128 to the zero of signed codes that only DequantizeLinear reads, which changes no value.
void make_unsigned(Node& quantiser) {
  Edge& codes = quantiser.output();
  const auto has_fixed_zero = [](const Node* node) {
    return is_single(node->input(2)) && node->input(2)->constant;
  };
  const auto dequantises = [&](const Node* reader) {
    return is_plain(*reader, "DequantizeLinear") && reader->input(0) == &codes &&
           has_fixed_zero(reader);
  };
  if (codes.type.dtype != DType::Int8 || !has_fixed_zero(&quantiser) ||
      !std::ranges::all_of(codes.readers, dequantises))
    return;
  const auto shift_zero = [](Node* node) {
    const Tensor zero = node->input(2)->constant->load();
    const auto shifted = static_cast<Code>(to_scalar<int64_t>(zero) + 128);
    node->set_input(2, Match(*node).constant(scalar_of(shifted).reshaped(zero.shape()), "zero"));
  };
  std::ranges::for_each(codes.readers, shift_zero);
  shift_zero(&quantiser);
  quantiser.attributes.erase("output_dtype");
  codes.type.dtype = DType::UInt8;
}

/// An operator that only moves or picks values works on the codes themselves, if they are
/// quantised again as they were.
Edge* move_codes(const Match& m) {
  static const std::set<std::string_view> movers = {"Reshape",   "Flatten", "Squeeze", "Unsqueeze",
                                                    "Transpose", "Slice",   "MaxPool"};
  const auto result = QuantisedActivation::of(m.root());
  if (!result || !result->fixed()) return nullptr;
  const auto codes_behind = [&](const Edge& edge) {
    const auto source = QuantisedActivation::behind(edge);
    return source && source->fixed() == result->fixed() ? source->codes : nullptr;
  };
  const Edge& values = *m.root().input(0);
  if (Edge* codes = codes_behind(values)) return codes;
  const Node* mover = values.producer;
  if (mover == nullptr || !movers.contains(mover->op) || mover->outputs().size() > 1 ||
      only_reader(values) == nullptr)
    return nullptr;
  std::vector<Edge*> inputs = mover->inputs();
  inputs[0] = codes_behind(*inputs[0]);
  if (inputs[0] == nullptr) return nullptr;
  return Match(m.root(), mover->opset).build(mover->op, inputs, mover->attributes);
}

/// Quantising the parts instead leaves each as it is, or makes it a table.
Edge* join_codes(const Match& m) {
  const Node* concat = made_by(m.root().input(0), "Concat");
  const auto has_codes = [](const Edge* part) {
    return QuantisedActivation::behind(*part).has_value();
  };
  if (concat == nullptr || only_reader(concat->output()) == nullptr ||
      !QuantisedActivation::of(m.root()) || !std::ranges::all_of(concat->inputs(), has_codes))
    return nullptr;
  std::vector<Edge*> parts;
  for (Edge* part : concat->inputs())
    parts.push_back(m.build("QuantizeLinear", {part, m.root().input(1), m.root().input(2)}));
  return Match(m.root(), concat->opset).build("Concat", parts, concat->attributes);
}

}  // namespace

void read_quantisation(Lowering& lowering) {
  apply_rules(lowering.top,
              {{Pattern("QLinearConv", {}).rebuilt(), spell_out},
               {Pattern("QLinearMatMul", {}).rebuilt(), spell_out},
               scaled_integer_layer()},
              newest_opset(""));
  lowering.for_each_plain_node([](Node& node) {
    if (node.op == "QuantizeLinear") make_unsigned(node);
  });
  for (const auto rewrite : {join_codes, move_codes})
    apply_rules(lowering.top, {{{"QuantizeLinear", {}}, rewrite}});
}

}  // namespace onnxkit
