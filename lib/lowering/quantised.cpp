#include "lowering/quantised.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

bool is_single(const Edge* edge) {
  return edge == nullptr || (rank_of(*edge) >= 0 && product(*edge->type.shape) == 1);
}

template <class T>
std::vector<T> per_channel(const Edge* parameter, int64_t channels) {
  if (parameter == nullptr) return std::vector<T>(channels);
  const std::vector<T> values = to_vector<T>(parameter->constant->load());
  return values.size() == 1 ? std::vector<T>(channels, values[0]) : values;
}

/// The DequantizeLinear that makes the edge from constants.
const Node* dequantiser_of(const Edge& weight) {
  const Node* node = made_by(&weight, "DequantizeLinear");
  const auto is_given = [](const Edge* input) { return input == nullptr || input->constant; };
  const bool is_usable = node != nullptr && !node->checks_data && is_float32(weight) &&
                         std::ranges::all_of(node->inputs(), is_given) && rank_of(weight) >= 2 &&
                         node->input(0)->constant->size() > 0;
  return is_usable ? node : nullptr;
}

/// The order of axes that puts the channels first, and a filter's input channels last.
Ints channels_then_depth(int64_t rank, int64_t channel_axis) {
  Ints order = all_axes(rank);
  if (channel_axis == 1) {
    std::ranges::reverse(order);
  } else {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return order;
}

}  // namespace

std::optional<QuantisedActivation> QuantisedActivation::of(const Node& quantiser) {
  const bool narrows = quantiser.op == "QuantizeLinear";
  Edge& codes = narrows ? quantiser.output() : *quantiser.input(0);
  const Edge& values = narrows ? *quantiser.input(0) : quantiser.output();
  if (codes.type.dtype != DType::UInt8 || codes.constant || !is_float32(values) ||
      !is_float32(*quantiser.input(1)) || !is_single(quantiser.input(1)) ||
      !is_single(quantiser.input(2)) || quantiser.integer("precision", 0) > 1)
    return std::nullopt;
  return {{.codes = &codes, .scale = quantiser.input(1), .zero = quantiser.input(2)}};
}

std::optional<QuantisedActivation> QuantisedActivation::behind(const Edge& edge) {
  const Node* node = made_by(&edge, "DequantizeLinear");
  return node != nullptr ? of(*node) : std::nullopt;
}

std::optional<QuantisedActivation> QuantisedActivation::ahead_of(const Edge& edge) {
  const Node* node = only_reader(edge);
  const bool quantises =
      node != nullptr && is_plain(*node, "QuantizeLinear") && node->input(0) == &edge;
  return quantises ? of(*node) : std::nullopt;
}

std::optional<Quantiser> QuantisedActivation::fixed() const {
  const auto step = scalar_value(scale);
  const auto origin = zero != nullptr ? scalar_value(zero) : 0;
  if (!step || !origin || !std::isnormal(static_cast<float>(*step)) || *step < 0)
    return std::nullopt;
  return {{.scale = static_cast<float>(*step), .zero = static_cast<std::int32_t>(*origin)}};
}

Quantiser quantiser_of(const Call& call, size_t scale) {
  return {.scale = *raw<float>(call.in(scale)),
          .zero = call.has(scale + 1) ? *raw<Code>(call.in(scale + 1)) : 0};
}

std::optional<QuantisedWeight> QuantisedWeight::behind(const Edge& edge, int64_t channel_axis) {
  const Node* node = dequantiser_of(edge);
  if (node == nullptr) return std::nullopt;
  const Weight& codes = *node->input(0)->constant;
  const int64_t rank = std::ssize(codes.shape());
  if (!TypeSet{DType::Int8, DType::UInt8}.contains(codes.dtype())) return std::nullopt;
  if (!is_single(node->input(1)) && (node->integer("block_size", 0) != 0 ||
                                     normal_axis(node->integer("axis", 1), rank) != channel_axis))
    return std::nullopt;
  const int64_t channels = codes.shape()[channel_axis];
  return {{.codes = codes,
           .channel_axis = channel_axis,
           .zeros = per_channel<std::int32_t>(node->input(2), channels),
           .scales = per_channel<float>(node->input(1), channels)}};
}

QuantisedMatrix QuantisedWeight::matrix() const {
  const Ints order = channels_then_depth(std::ssize(codes.shape()), channel_axis);
  return {.codes = transposed(codes.load(), order).reshaped({std::ssize(scales), depth()}),
          .zeros = zeros,
          .scales = scales};
}

std::optional<BlockWeight> BlockWeight::behind(const Edge& edge, int64_t channel_axis) {
  const Node* node = dequantiser_of(edge);
  if (node == nullptr || !kFloats.contains(node->input(1)->type.dtype)) return std::nullopt;
  const Weight& codes = *node->input(0)->constant;
  if (!TypeSet{DType::Int4, DType::UInt4, DType::Int8, DType::UInt8}.contains(codes.dtype()))
    return std::nullopt;
  const int64_t block = is_single(node->input(1)) ? 0 : node->integer("block_size", 0);
  if (!is_single(node->input(1))) {
    const bool by_channel = normal_axis(node->integer("axis", 1), rank_of(edge)) == channel_axis;
    const bool in_blocks = block > 0 && block % kScaleBlock == 0 && rank_of(edge) == 2;
    if (by_channel ? block != 0 : !in_blocks) return std::nullopt;
  }
  return {{.codes = codes,
           .scales = *node->input(1)->constant,
           .zeros = node->input(2) != nullptr ? node->input(2)->constant : std::nullopt,
           .channel_axis = channel_axis,
           .block = block}};
}

BlockMatrix BlockWeight::matrix() const {
  const int64_t columns = codes.shape()[channel_axis];
  Ints order = channels_then_depth(std::ssize(codes.shape()), channel_axis);
  std::ranges::rotate(order, order.begin() + 1);
  const auto by_rows = [&](const Tensor& x) {
    return (std::ranges::is_sorted(order) ? x : transposed(x, order))
        .reshaped({x.size() / columns, columns});
  };
  const auto by_blocks = [&](const Tensor& x) {
    if (block > 0) return by_rows(x);
    Tensor row(x.dtype(), {1, columns});
    broadcast_into(x.reshaped({x.size()}), row);
    return row;
  };
  BlockMatrix made{.codes = by_rows(codes.load()),
                   .block = block > 0 ? block : codes.size() / columns,
                   .scales = by_blocks(cast(scales.load(), DType::Float32))};
  if (zeros) made.zeros = by_blocks(zeros->load());
  return made;
}

std::optional<Quantiser> take_quantiser(Epilogue& epilogue) {
  const auto codes = QuantisedActivation::ahead_of(epilogue.end->output());
  if (!codes || !codes->fixed() || epilogue.residual != nullptr ||
      epilogue.settings.activation.kind != Unary::Clamp)
    return std::nullopt;
  epilogue.end = codes->codes->producer;
  return codes->fixed();
}

bool has_integer_operands(const Node& layer, int64_t channel_axis) {
  const auto weight = QuantisedWeight::behind(*layer.input(1), channel_axis);
  return weight && weight->depth() <= kMaxIntegerDepth &&
         QuantisedActivation::behind(*layer.input(0));
}

}  // namespace onnxkit
