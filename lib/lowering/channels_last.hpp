// Layers whose input and output have the channels last, as the image kernels want them.
#pragma once

#include "kernels/convolution.hpp"
#include "lowering/lowering.hpp"

namespace onnxkit {

/// The order of axes that moves the second to the end, and the one that moves it back.
Ints to_channels_last(int64_t rank);
Ints to_channels_first(int64_t rank);

/// Stands in for the kernel of a node from `move_channels_last` until the pass that makes it.
struct ChannelsLast {
  enum Layer : std::uint8_t { Convolution, Pool, GlobalAverage, GroupNorm };
  Layer layer;

  static std::string name() { return "ChannelsLast"; }
};

void for_each_layer(Lowering& lowering, ChannelsLast::Layer layer, FunctionRef<void(Node&)> visit);

/// Applies a shape rule that has the channels first.
void infer_channels_last(Inference& in, FunctionRef<Dims(const Dims& input)> rule);

std::span<const int64_t> spatial_sizes(const Tensor& image);

/// For a pool with the attributes of `node`.
void infer_pool(Inference& in, const Node& node);
Window pool_window(const Call& call, const Node& node);

/// Gives the layer the call's image, bias and residual, which are its inputs in that order.
void point_at(const Call& call, ImageLayer& layer);

ImageLayer layer_of(const Call& call, Window window, Unary activation = {});

}  // namespace onnxkit
