// A depthwise convolution takes in the pointwise ones before and after it.
#include "kernels/bottleneck.hpp"
#include "kernels/depthwise.hpp"
#include "lowering/convolution_kernel.hpp"
#include "ops/convolution.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Image, ExpandBias, DepthwiseBias, ProjectBias, Residual };

struct BottleneckKernel {
  std::optional<ConvolutionKernel> expand;
  ConvolutionKernel depthwise;
  std::optional<ConvolutionKernel> project;

  std::string name() const {
    const auto part = [](const ConvolutionKernel& layer) {
      return layer.method.name + layer.epilogue.suffix;
    };
    return str("Bottleneck<{}{}{}>", expand ? part(*expand) + ";" : "", part(depthwise),
               project ? ";" + part(*project) : "");
  }

  void infer(Inference& in) const {
    infer_channels_last(in, [&](Dims x) {
      for (const auto* layer : {expand ? &*expand : nullptr, &depthwise}) {
        if (layer != nullptr) x = convolution_shape(*layer->node, x, to_dims(layer->filters));
      }
      return project ? convolution_shape(*project->node, x, to_dims(project->filters)) : x;
    });
  }

  Dim macs(const Inference& in) const {
    const auto work = [](const Dims& image, const ConvolutionKernel& layer) {
      return image[0] * image[1] * image[2] * element_count(layer.filters);
    };
    const Dims& y = *in.outputs[0].type.shape;
    return (expand ? work(in.shape(Image), *expand) : 0) + work(y, depthwise) +
           (project ? work(y, *project) : 0);
  }

  static Bottleneck::Pointwise pointwise(const std::optional<ConvolutionKernel>& kernel) {
    if (!kernel) return {};
    return {.layer = {.input_channels = kernel->filters[1],
                      .output_channels = kernel->filters[0],
                      .activation = kernel->epilogue.activation},
            .filters = kernel->method.panels.get()};
  }

  Launch prepare(const Call& call) const {
    const Shape& filters = depthwise.filters;
    Bottleneck block{
        .expand = pointwise(expand),
        .depthwise = {.batch = call.in(Image).shape()[0],
                      .input_channels = filters[0],
                      .output_channels = filters[0],
                      .window = window_of(*depthwise.node, spatial_sizes(call.in(Image)),
                                          std::span(filters).subspan(2)),
                      .activation = depthwise.epilogue.activation},
        .weights = depthwise.method.depthwise.get(),
        .project = pointwise(project)};
    return [call, block = std::move(block)]() mutable {
      block.depthwise.x = raw<float>(call.in(Image));
      block.depthwise.y = raw<float>(call.out());
      block.expand.layer.bias = floats_or_null(call, ExpandBias);
      block.depthwise.bias = floats_or_null(call, DepthwiseBias);
      block.project.layer.bias = floats_or_null(call, ProjectBias);
      block.project.layer.residual = floats_or_null(call, Residual);
      convolve(block, call.context.engine.pool());
    };
  }
};

/// Null unless the node convolves pictures, and its bias needs no check when it runs.
const ConvolutionKernel* joinable(const Node* node) {
  const auto* kernel = node != nullptr ? kernel_of<ConvolutionKernel>(*node) : nullptr;
  if (kernel == nullptr || kernel->filters.size() != 4) return nullptr;
  const Edge* bias = node->input(1);
  const bool fits = bias == nullptr || kernel->epilogue.took_bias ||
                    bias->type.static_shape() == Shape{kernel->filters[0]};
  return fits ? kernel : nullptr;
}

/// The window over a picture of any ordinary size.
Window typical_window(const ConvolutionKernel& kernel) {
  constexpr std::array<int64_t, 2> kSizes = {1 << 20, 1 << 20};
  return window_of(*kernel.node, kSizes, std::span(kernel.filters).subspan(2));
}

std::optional<ConvolutionKernel> pointwise_kernel(const Node* node) {
  const ConvolutionKernel* kernel = joinable(node);
  if (kernel == nullptr || !kernel->method.panels ||
      !std::ranges::all_of(typical_window(*kernel).axes, &WindowAxis::is_pointwise))
    return std::nullopt;
  return *kernel;
}

}  // namespace

void fuse_bottlenecks(Lowering& lowering) {
  lowering.for_each_node([&](Node& node) {
    const ConvolutionKernel* middle = joinable(&node);
    if (middle == nullptr || !middle->method.depthwise || middle->filters[1] != 1 ||
        !slides(typical_window(*middle)))
      return;
    Node* before = node.input(0)->producer;
    Node* after = only_reader(node.output());
    BottleneckKernel kernel{.depthwise = *middle};
    std::vector<Edge*> inputs(Residual + 1);
    inputs[Image] = node.input(0);
    inputs[DepthwiseBias] = node.input(1);
    if (before != nullptr && &before->graph() == &node.graph() &&
        only_reader(before->output()) == &node && before->input(2) == nullptr)
      kernel.expand = pointwise_kernel(before);
    if (after != nullptr && after->input(0) == &node.output())
      kernel.project = pointwise_kernel(after);
    if (!kernel.expand && !kernel.project) return;
    if (kernel.expand) {
      inputs[Image] = before->input(0);
      inputs[ExpandBias] = before->input(1);
    }
    if (kernel.project) {
      inputs[ProjectBias] = after->input(1);
      inputs[Residual] = after->input(2);
    }
    const Epilogue whole{.end = kernel.project ? after : &node};
    whole.replace(node, add_kernel(*whole.end, "Conv (bottleneck)", inputs, kernel));
  });
}

}  // namespace onnxkit
