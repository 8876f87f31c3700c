// Scales, shifts and padding that a convolution or a matrix product can take in.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

using Numbers = std::vector<double>;

/// y * scale + shift, with one of each per output channel.
struct Affine {
  Numbers scale, shift;
};

Numbers per_channel(const Edge* edge, int64_t channels, double fallback) {
  const Numbers values =
      edge != nullptr ? to_vector<double>(edge->constant->load()) : Numbers{fallback};
  return values.size() == 1 ? Numbers(channels, values[0]) : values;
}

Weight scaled(const Weight& weight, int64_t axis, const Numbers& scale) {
  return Weight::computed(weight.dtype(), weight.shape(), [=] {
    Tensor result = weight.load().clone();
    const AxisSplit split = split_at(result.shape(), axis);
    dispatch_floats(result.dtype(), [&]<class T>() {
      T* element = raw<T>(result);
      for (int64_t block = 0; block < split.outer; ++block) {
        for (const double factor : scale) {
          for (int64_t i = 0; i < split.inner; ++i) *element++ *= factor;
        }
      }
    });
    return result;
  });
}

/// The axis of the layer's weight along which its output channels lie, if it can take an Affine.
/// Narrow floats cannot: the new weights would be rounded, or overflow.
std::optional<int64_t> filter_axis(const Node& layer) {
  const Edge& weight = *layer.input(1);
  const Edge* bias = layer.input(2);
  const bool wide = weight.type.dtype == DType::Float32 || weight.type.dtype == DType::Float64;
  if (!wide || rank_of(layer.output()) < 2 || (bias != nullptr && !bias->constant))
    return std::nullopt;
  if (layer.op == "Conv") return 0;
  if (layer.op == "ConvTranspose")
    return layer.integer("group", 1) == 1 ? std::optional(1) : std::nullopt;
  if (layer.real("beta", 1) != 1 ||
      (bias != nullptr && !varies_only_along(*bias, layer.output(), 1)))
    return std::nullopt;
  return layer.flag("transB") ? 0 : 1;
}

Edge* absorb(const Match& m, const Node& layer, FunctionRef<Affine(int64_t)> affine_for) {
  const auto axis = filter_axis(layer);
  if (!axis) return nullptr;
  Edge* weight = layer.input(1);
  const int64_t channels = weight->constant->shape()[*axis];
  const auto [scale, shift] = affine_for(channels);
  if (!std::ranges::all_of(scale, [](double x) { return std::isfinite(x) && x != 0; }))
    return nullptr;
  if (std::ranges::count(scale, 1.0) != channels) {
    // A shared weight would be stored twice, and a packed one would have to be widened.
    if (weight->readers.size() > 1 || weight->constant->packing()) return nullptr;
    weight = &layer.graph().add_initializer(weight->name, scaled(*weight->constant, *axis, scale));
  }
  Numbers bias = per_channel(layer.input(2), channels, 0);
  for (int64_t i = 0; i < channels; ++i) bias[i] = bias[i] * scale[i] + shift[i];
  const bool needs_bias = layer.input(2) != nullptr || std::ranges::count(bias, 0.0) != channels;
  return m.build(
      layer.op,
      {layer.input(0), weight,
       needs_bias ? m.constant(cast(vector_of(bias), weight->type.dtype), "bias") : nullptr},
      layer.attributes);
}

Affine batch_norm_of(const Node& node, int64_t channels) {
  Affine affine{per_channel(node.input(1), channels, 1), per_channel(node.input(2), channels, 0)};
  const Numbers mean = per_channel(node.input(3), channels, 0);
  const Numbers variance = per_channel(node.input(4), channels, 1);
  for (int64_t i = 0; i < channels; ++i) {
    affine.scale[i] /= std::sqrt(variance[i] + node.real("epsilon", 1e-5F));
    affine.shift[i] -= mean[i] * affine.scale[i];
  }
  return affine;
}

Affine arithmetic_of(const Node& node, const Edge& operand, int64_t channels) {
  Numbers values = per_channel(&operand, channels, 0);
  for (double& value : values) {
    if (node.op == "Div") value = 1 / value;
    if (node.op == "Sub") value = -value;
  }
  if (node.op == "Mul" || node.op == "Div") return {values, Numbers(channels, 0)};
  return {Numbers(channels, 1), values};
}

Edge* absorb_padding(const Match& m, const Node& pad) {
  const auto amounts = integers_of(pad, 1, "pads");
  const int64_t rank = rank_of(m.result());
  const bool zeros = pad.text("mode", "constant") == "constant" && pad.real("value", 0) == 0 &&
                     (pad.input(2) == nullptr || is_all(pad.input(2), 0));
  if (!zeros || !amounts || std::ssize(*amounts) != 2 * rank || pad.input(3) != nullptr ||
      pad.attributes.has("axes") || m.root().text("auto_pad", "NOTSET") != "NOTSET")
    return nullptr;
  Ints pads = m.root().integers("pads");
  pads.resize(2 * (rank - 2));
  for (int64_t i = 0; i < 2 * rank; ++i) {
    const int64_t amount = (*amounts)[i];
    if (amount < 0 || (amount > 0 && i % rank < 2)) return nullptr;
    if (i % rank >= 2) pads[i / rank * (rank - 2) + i % rank - 2] += amount;
  }
  Attributes attributes = m.root().attributes;
  attributes.set({"pads", pads});
  return m.build("Conv", {pad.input(0), m.root().input(1), m.root().input(2)}, attributes);
}

/// Some exporters flatten the leading axes for Gemm and restore them, where MatMul takes them as
/// they are.
Edge* unflatten(const Match& m, const Node& gemm, Edge& x) {
  const Edge* bias = gemm.input(2);
  if (rank_of(m.result()) < 3 || gemm.flag("transA") || gemm.flag("transB") ||
      gemm.real("alpha", 1) != 1 || gemm.real("beta", 1) != 1 ||
      (bias != nullptr && rank_of(*bias) != 1))
    return nullptr;
  const Shape& weight = gemm.input(1)->constant->shape();
  Dims shape = *m.result().type.shape;
  if (std::exchange(shape.back(), weight[0]) != weight[1]) return nullptr;
  const auto target = reshape_target(x.type.shape, shape);
  if (x.type.shape != shape && !target) return nullptr;
  Edge* rows = x.type.shape == shape ? &x : m.build("Reshape", {&x, m.integers(*target, "shape")});
  Edge* product = m.build("MatMul", {rows, gemm.input(1)});
  product->producer->name = gemm.name.empty() ? "" : gemm.name + "/MatMul";
  return bias != nullptr ? m.build("Add", {product, gemm.input(2)}) : product;
}

/// (x w + b) c is x (w c) + b c.
Edge* scale_product(const Match& m, const Node& product, const Edge* bias, const Edge& factor) {
  const Edge& weight = *product.input(1);
  const int64_t last = rank_of(m.result()) - 1;
  if (!is_float32(weight) || rank_of(weight) != 2 || weight.readers.size() > 1 ||
      weight.constant->packing() || !varies_only_along(factor, product.output(), last) ||
      (bias != nullptr && !varies_only_along(*bias, product.output(), last)))
    return nullptr;
  const int64_t channels = weight.constant->shape()[1];
  const Numbers scale = arithmetic_of(m.root(), factor, channels).scale;
  if (!std::ranges::all_of(scale, [](double x) { return std::isfinite(x) && x != 0; }))
    return nullptr;
  Edge* result =
      m.build("MatMul", {product.input(0), &product.graph().add_initializer(
                                               weight.name, scaled(*weight.constant, 1, scale))});
  if (bias == nullptr) return result;
  result->producer->name = product.name;
  const Tensor shift = cast(vector_of(per_channel(bias, channels, 0)), DType::Float32);
  return m.build("Add", {result, m.constant(scaled(shift, 0, scale), "bias")});
}

Rules make_rules() {
  const Pattern x;
  const Pattern y;
  const Pattern w = Pattern::constant();
  const Pattern b = Pattern::constant();
  const Pattern c = Pattern::constant();
  const auto weighted = [&](const char* op) { return Pattern(op, {x, w}).rebuilt(); };
  const Pattern layer = weighted("Conv") | weighted("ConvTranspose") | weighted("Gemm");
  const Pattern pad("Pad", {x});
  const Pattern product = weighted("MatMul");
  const Pattern dense = (product + b) | product;
  const Pattern flat_gemm("Gemm",
                          {Pattern("Reshape", {x}).shared() | Pattern("Flatten", {x}).shared(), w});
  return {
      {{"BatchNormalization", {layer, b, c, Pattern::constant(), Pattern::constant()}},
       [=](const Match& m) -> Edge* {
         if (m.root().flag("training_mode") || m.root().outputs().size() > 1 || rank_of(*m[b]) != 1)
           return nullptr;
         return absorb(m, m.node(layer),
                       [&](int64_t channels) { return batch_norm_of(m.root(), channels); });
       }},
      {(layer * c) | (layer + c) | (layer - c) | (layer / c),
       [=](const Match& m) -> Edge* {
         if (!varies_only_along(*m[c], *m[layer], 1)) return nullptr;
         return absorb(m, m.node(layer),
                       [&](int64_t channels) { return arithmetic_of(m.root(), *m[c], channels); });
       }},
      {(dense * c) | (dense / c),
       [=](const Match& m) { return scale_product(m, m.node(product), m[b], *m[c]); }},
      {Pattern("MatMul", {x, y}).rebuilt() + c,
       [=](const Match& m) -> Edge* {
         const Edge& sum = other_input(m.root(), *m[c]);
         const bool fits = rank_of(*m[x]) == 2 && rank_of(*m[y]) == 2 &&
                           kFloats.contains(sum.type.dtype) && varies_only_along(*m[c], sum, 1);
         if (!fits) return nullptr;
         // The replacement gets the root's name, and people know a layer by its product's.
         if (!sum.producer->name.empty()) m.root().name = sum.producer->name;
         return m.build("Gemm", {m[x], m[y], m[c]});
       }},
      {{"Reshape", {flat_gemm}},
       [=](const Match& m) { return unflatten(m, m.node(flat_gemm), *m[x]); }},
      {Pattern("Conv", {pad}).rebuilt(),
       [=](const Match& m) { return absorb_padding(m, m.node(pad)); }},
  };
}

}  // namespace

const Rules& layer_rules() {
  static const Rules rules = make_rules();
  return rules;
}

}  // namespace onnxkit
