// Convolutions with constant filters, each with the bias, residual and activation that follow it.
#include <mutex>

#include "kernels/channelwise.hpp"
#include "kernels/pairs.hpp"
#include "kernels/tapwise_convolution.hpp"
#include "kernels/transposed_convolution.hpp"
#include "kernels/winograd.hpp"
#include "lowering/convolution_kernel.hpp"
#include "ops/convolution.hpp"
#include "ops/joining.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

/// Half of the 100 MiB that a run may take beyond the size of its file.
constexpr int64_t kWinogradAllowance = 48 << 20;

using Method = ConvolutionMethod;

/// Whether a Conv keeps the number of channels, and its groups are too narrow for a product.
bool is_depthwise(const Node& node) {
  const Shape& filters = node.input(1)->constant->shape();
  const int64_t groups = node.integer("group", 1);
  return node.op == "Conv" && groups > 1 && is_narrow_group(filters[1]) &&
         filters[0] == groups * filters[1] && filters.size() <= (filters[1] == 1 ? 5U : 4U);
}

Method depthwise(Lowering& lowering, const Weight& weight) {
  const auto weights = lowering.later([=] { return depthwise_weights(weight.load()); });
  return {.name = "depthwise",
          .run = [=](const ImageLayer& layer,
                     ThreadPool& pool) { depthwise_convolution(layer, *weights, pool); },
          .depthwise = weights};
}

/// A pair must not reach from one pixel into the next.
bool rounds(const Lowering& lowering, const Weight& filters) {
  return lowering.rounds(filters) && filters.shape()[1] % 2 == 0;
}

Method grouped(Lowering& lowering, const Weight& weight, int64_t groups) {
  const auto packed = lowering.later([=, in_pairs = rounds(lowering, weight)] {
    Tensor all = weight.load();
    Shape shape = all.shape();
    shape[0] /= groups;
    std::vector<Panels> result;
    for (int64_t group = 0; group < groups; ++group) {
      const Tensor filters(DType::Float32, shape, raw<float>(all) + group * all.size() / groups);
      result.push_back(pack(filters, {ColumnAxis::First, Encoding::Float32}));
      if (in_pairs) result.back() = paired(result.back());
    }
    return result;
  });
  return {rounds(lowering, weight) ? "grouped,bf16,bf16" : "grouped",
          [=](const ImageLayer& layer, ThreadPool& pool) { convolve(layer, *packed, pool); }};
}

Method transposed(Lowering& lowering, const Weight& weight) {
  const auto panels = lowering.later([=, in_pairs = lowering.rounds(weight)] {
    const Panels wide = pack_transposed_filters(weight.load());
    return in_pairs ? paired(wide) : wide;
  });
  return {lowering.rounds(weight) ? "transposed,bf16,bf16" : "transposed",
          [=](const ImageLayer& layer, ThreadPool& pool) {
            convolve_transposed(layer, *panels, pool);
          }};
}

Method direct(Lowering& lowering, const Weight& weight) {
  constexpr ColumnAxis kAxis = ColumnAxis::First;
  const bool in_pairs = rounds(lowering, weight);
  const auto panels = in_pairs ? lowering.pairs(weight, kAxis) : lowering.panels(weight, kAxis);
  const auto trade = lowering.trade_for(weight, kAxis);
  return {.name = str("direct,{}", in_pairs ? "bf16,bf16" : encoding_name(weight, kAxis)),
          .run = [=](const ImageLayer& layer,
                     ThreadPool& pool) { convolve(layer, {&*panels, 1}, pool, trade.get()); },
          .panels = panels};
}

Method by_taps(Lowering& lowering, const Weight& weight) {
  const auto packed = lowering.later([=] {
    const Shape& shape = weight.shape();
    const Tensor all = weight.load().reshaped({shape[0], shape[1], shape[2] * shape[3]});
    std::vector<Panels> result;
    result.reserve(all.shape()[2]);
    for (int64_t tap = 0; tap < all.shape()[2]; ++tap)
      result.push_back(pack(slice_of(all, 2, tap, 1), {ColumnAxis::First, Encoding::Float32}));
    return result;
  });
  return {"by taps", [=](const ImageLayer& layer, ThreadPool& pool) {
            convolve_by_taps(layer, *packed, pool);
          }};
}

bool suits_taps(const Lowering& lowering, const Node& node) {
  // With fewer channels, or less padding, the passes over the result cost more than they save.
  constexpr int64_t kFewestChannels = 32;
  constexpr double kMostInside = 0.7;
  // For images of unknown size: so much padding is a large part of the usual feature maps.
  constexpr int64_t kWidePadding = 12;
  const Weight& weight = *node.input(1)->constant;
  const auto is_wide = [](int64_t dilation) { return dilation > 1; };
  if (weight.shape().size() != 4 || weight.shape()[1] < kFewestChannels ||
      std::ranges::none_of(node.integers("dilations"), is_wide) || lowering.rounds(weight) ||
      encoding_name(weight, ColumnAxis::First) != "f32")
    return false;
  const Dims& x = *node.input(0)->type.shape;
  if (const auto sizes = to_numbers(Dims{x[1], x[2]}))
    return share_inside(window_of(node, *sizes, std::span(weight.shape()).subspan(2))) <
           kMostInside;
  return std::ranges::any_of(node.integers("pads"), [](int64_t n) { return n >= kWidePadding; });
}

/// An image that turns out too small to gain is convolved directly. So the filters, which grow
/// fourfold, are transformed only once an image is large enough.
Method winograd(Lowering& lowering, const Weight& weight) {
  struct Transformed {
    std::once_flag once;
    WinogradFilters weights;
  };
  return {"winograd", [panels = lowering.panels(weight, ColumnAxis::First),
                       transformed = std::make_shared<Transformed>()](const ImageLayer& layer,
                                                                      ThreadPool& pool) {
            if (!suits_winograd(layer)) return convolve(layer, {&*panels, 1}, pool);
            std::call_once(transformed->once,
                           [&] { transformed->weights = winograd_filters(*panels); });
            winograd_convolution(layer, transformed->weights, pool);
          }};
}

bool may_suit_winograd(const Node& node) {
  const Shape& filters = node.input(1)->constant->shape();
  if (!could_suit_winograd(filters, node.integers("strides"), node.integers("dilations")))
    return false;
  const auto x = node.input(0)->type.static_shape();
  return !x || suits_winograd({.batch = x->front(),
                               .input_channels = filters[1],
                               .output_channels = filters[0],
                               .window = window_of(node, std::span(*x).subspan(1, 2),
                                                   std::span(filters).subspan(2))});
}

/// Compact weights are meant to stay compact. So 16-bit filters are transformed only within an
/// allowance of bytes, which the first layers get: they have the fewest filters for their work.
bool affords_winograd(const Weight& weight, int64_t& allowance) {
  const std::string_view encoding = encoding_name(weight, ColumnAxis::First);
  if (encoding == "f32") return true;
  // For each 9 taps: 36 transformed ones, their largest, and a copy to redo outputs with.
  const int64_t bytes = weight.byte_size() / 9 * (36 + 1 + 9);
  if ((encoding != "f16" && encoding != "bf16") || bytes > allowance) return false;
  allowance -= bytes;
  return true;
}

Method method_for(Lowering& lowering, const Node& node, int64_t& allowance) {
  const Weight& weight = *node.input(1)->constant;
  if (node.op == "ConvTranspose") return transposed(lowering, weight);
  if (is_depthwise(node)) return depthwise(lowering, weight);
  if (node.integer("group", 1) > 1) return grouped(lowering, weight, node.integer("group"));
  if (suits_taps(lowering, node)) return by_taps(lowering, weight);
  const bool transforms = lowering.options.may_rearrange() && may_suit_winograd(node) &&
                          affords_winograd(weight, allowance);
  return transforms ? winograd(lowering, weight) : direct(lowering, weight);
}

}  // namespace

void ConvolutionKernel::infer(Inference& in) const {
  const auto rule = is_transposed() ? transposed_convolution_shape : convolution_shape;
  infer_channels_last(in, [&](const Dims& x) { return rule(*node, x, to_dims(filters)); });
  if (in.has(1) && !epilogue.took_bias) in.expect_shape(1, {in.outputs[0].type.shape->back()});
}

Dim ConvolutionKernel::macs(const Inference& in) const {
  return product(is_transposed() ? in.shape(0) : *in.outputs[0].type.shape) *
         (element_count(filters) / filters[0]);
}

Launch ConvolutionKernel::prepare(const Call& call) const {
  const auto window = is_transposed() ? transposed_window_of : window_of;
  ImageLayer layer =
      layer_of(call, window(*node, spatial_sizes(call.in(0)), std::span(filters).subspan(2)),
               epilogue.activation);
  return [this, call, layer = std::move(layer)]() mutable {
    point_at(call, layer);
    method.run(layer, call.context.engine.pool());
  };
}

void lower_convolutions(Lowering& lowering) {
  int64_t allowance = kWinogradAllowance;
  for_each_layer(lowering, ChannelsLast::Convolution, [&](Node& node) {
    const Shape filters = node.input(1)->constant->shape();
    const Epilogue epilogue =
        Epilogue::after(node, {.bias = node.input(2), .takes_residual = !is_depthwise(node)});
    const std::string label = is_depthwise(node) && filters[1] == 1 ? "Conv (depthwise)" : node.op;
    const ConvolutionKernel kernel{.node = attributes_of(node),
                                   .filters = filters,
                                   .method = method_for(lowering, node, allowance),
                                   .epilogue = epilogue.settings};
    epilogue.replace(node, add_kernel(*epilogue.end, label,
                                      {node.input(0), epilogue.bias, epilogue.residual}, kernel));
  });
}

}  // namespace onnxkit
