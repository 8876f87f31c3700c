// A depthwise convolution takes in the pointwise ones before and after it, and a squeeze and
// excitation on the way to the second:
//
//     expand --> depthwise --+------------------------------------> Mul --> project
//                            +--> mean --> squeeze --> excite -------^
#include "kernels/bottleneck.hpp"
#include "kernels/depthwise.hpp"
#include "lowering/convolution_kernel.hpp"
#include "ops/convolution.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

enum Place : std::uint8_t { Expand, Depthwise, Squeeze, Excite, Project };

/// The kernel's inputs. Each layer's bias follows, in the order above.
enum Input : std::uint8_t { Image, Residual, FirstBias };

constexpr size_t bias_of(size_t place) { return FirstBias + place; }

template <class T>
using ByLayer = std::array<T, Project + 1>;

struct BottleneckKernel {
  ByLayer<std::optional<ConvolutionKernel>> layers;

  std::string name() const {
    std::string parts;
    for (const auto& layer : layers) {
      if (layer) parts += str(";{}{}", layer->method.name, layer->epilogue.suffix);
    }
    return str("Bottleneck<{}>", parts.substr(1));
  }

  void infer(Inference& in) const {
    infer_channels_last(in, [&](Dims x) {
      for (const Place place : {Expand, Depthwise, Project}) {
        if (const auto& layer = layers[place])
          x = convolution_shape(*layer->node, x, to_dims(layer->filters));
      }
      return x;
    });
  }

  Dim macs(const Inference& in) const {
    const auto size = [&](Place at) { return layers[at] ? element_count(layers[at]->filters) : 0; };
    const auto pixels = [](const Dims& image) { return image[0] * image[1] * image[2]; };
    const Dims& y = *in.outputs[0].type.shape;
    return pixels(in.shape(Image)) * size(Expand) + y[0] * (size(Squeeze) + size(Excite)) +
           pixels(y) * (size(Depthwise) + size(Project));
  }

  Bottleneck::Pointwise pointwise(const Call& call, Place place) const {
    const auto& layer = layers[place];
    if (!layer) return {};
    return {.filters = layer->method.panels.get(),
            .bias = floats_or_null(call, bias_of(place)),
            .activation = layer->epilogue.activation};
  }

  Launch prepare(const Call& call) const {
    const ConvolutionKernel& middle = layers[Depthwise].value();
    Bottleneck block{.depthwise = {.batch = call.in(Image).shape()[0],
                                   .input_channels = middle.filters[0],
                                   .output_channels = middle.filters[0],
                                   .window = window_of(*middle.node, spatial_sizes(call.in(Image)),
                                                       std::span(middle.filters).subspan(2)),
                                   .activation = middle.epilogue.activation},
                     .weights = middle.method.depthwise.get()};
    return [this, call, block = std::move(block)]() mutable {
      block.depthwise.x = raw<float>(call.in(Image));
      block.depthwise.y = raw<float>(call.out());
      block.depthwise.bias = floats_or_null(call, bias_of(Depthwise));
      block.expand = pointwise(call, Expand);
      block.squeeze = pointwise(call, Squeeze);
      block.excite = pointwise(call, Excite);
      block.project = pointwise(call, Project);
      block.residual = floats_or_null(call, Residual);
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

bool is_pointwise(const Node* node) {
  const ConvolutionKernel* kernel = joinable(node);
  return kernel != nullptr && kernel->method.panels &&
         std::ranges::all_of(typical_window(*kernel).axes, &WindowAxis::is_pointwise);
}

/// The pointwise convolution of the node's result, if nothing else reads that.
Node* pointwise_after(const Node* node) {
  Node* next = node != nullptr ? only_reader(node->output()) : nullptr;
  return is_pointwise(next) && next->input(0) == &node->output() ? next : nullptr;
}

/// Fills in the three layers that follow the depthwise one, if they do.
void find_excitation(ByLayer<Node*>& nodes) {
  const Edge& filtered = nodes[Depthwise]->output();
  if (filtered.readers.size() != 2) return;
  for (const Node* mean : filtered.readers) {
    const auto* layer = kernel_of<ChannelsLast>(*mean);
    if (layer == nullptr || layer->layer != ChannelsLast::GlobalAverage) continue;
    Node* squeeze = pointwise_after(mean);
    Node* excite = pointwise_after(squeeze);
    const Node* gate = excite != nullptr ? only_reader(excite->output()) : nullptr;
    Node* project = pointwise_after(gate);
    if (project == nullptr || &gate->graph() != filtered.graph || !is_plain(*gate, "Mul") ||
        is_doubtful(*gate) || &other_input(*gate, excite->output()) != &filtered ||
        squeeze->input(2) != nullptr || excite->input(2) != nullptr)
      continue;
    const int64_t channels = joinable(nodes[Depthwise])->filters[0];
    const Shape& narrowing = joinable(squeeze)->filters;
    if (narrowing[1] != channels ||
        joinable(excite)->filters != Shape{channels, narrowing[0], 1, 1})
      continue;
    nodes[Squeeze] = squeeze;
    nodes[Excite] = excite;
    nodes[Project] = project;
  }
}

ByLayer<Node*> layers_around(Node& depthwise) {
  ByLayer<Node*> nodes{};
  nodes[Depthwise] = &depthwise;
  Node* before = depthwise.input(0)->producer;
  if (is_pointwise(before) && only_reader(before->output()) == &depthwise &&
      before->input(2) == nullptr)
    nodes[Expand] = before;
  nodes[Project] = pointwise_after(&depthwise);
  find_excitation(nodes);
  return nodes;
}

}  // namespace

void fuse_bottlenecks(Lowering& lowering) {
  lowering.for_each_node([&](Node& node) {
    const ConvolutionKernel* middle = joinable(&node);
    if (middle == nullptr || !middle->method.depthwise || middle->filters[1] != 1 ||
        !slides(typical_window(*middle)))
      return;
    const ByLayer<Node*> nodes = layers_around(node);
    Node* first = nodes[Expand] != nullptr ? nodes[Expand] : &node;
    Node* last = nodes[Project] != nullptr ? nodes[Project] : &node;
    if (first == last) return;
    BottleneckKernel kernel;
    std::vector<Edge*> inputs(bias_of(nodes.size()));
    for (size_t place = 0; place < nodes.size(); ++place) {
      if (nodes[place] == nullptr) continue;
      kernel.layers[place] = *joinable(nodes[place]);
      inputs[bias_of(place)] = nodes[place]->input(1);
    }
    inputs[Image] = first->input(0);
    inputs[Residual] = last->input(2);
    Epilogue{.end = last}.replace(node, add_kernel(*last, "Conv (bottleneck)", inputs, kernel));
  });
}

}  // namespace onnxkit
