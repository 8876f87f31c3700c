// Layers whose activations stay codes. Each that has a layout stands between Transposes that put
// the channels last and first again, and those of neighbours cancel.
#include "core/strided.hpp"
#include "kernels/integer_images.hpp"
#include "lowering/channels_last.hpp"
#include "lowering/epilogue.hpp"
#include "lowering/quantised.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Codes, Scale, Zero, Bias };

CodeImages images_of(const Call& call, Window window) {
  window.axes.insert(window.axes.begin(), 3 - window.axes.size(), {});
  return {.batch = call.in(Codes).shape()[0],
          .channels = call.in(Codes).shape().back(),
          .planes = window.axes[0],
          .rows = window.axes[1],
          .columns = window.axes[2]};
}

struct IntegerConvolution {
  std::shared_ptr<const Node> node;
  Shape filters;
  Epilogue::Settings epilogue;
  std::optional<Quantiser> result;
  /// One of these is null.
  std::shared_ptr<const std::vector<IntegerPanels>> dense{};
  std::shared_ptr<const DepthwiseFilters> depthwise{};

  std::string name() const {
    const std::string_view method = node->integer("group", 1) > 1 ? "grouped" : "direct";
    return str("Convolution<{},u8,s8>{}{}", dense ? method : "depthwise", epilogue.suffix,
               result ? "+quantise" : "");
  }

  void infer(Inference& in) const {
    in.set_dtype(0, result ? DType::UInt8 : DType::Float32);
    infer_channels_last(
        in, [&](const Dims& x) { return convolution_shape(*node, x, to_dims(filters)); });
    in.expect_shape(Bias, {filters[0]});
  }

  Dim macs(const Inference& in) const {
    return product(*in.outputs[0].type.shape) * (element_count(filters) / filters[0]);
  }

  Launch prepare(const Call& call) const {
    const Window window =
        window_of(*node, spatial_sizes(call.in(Codes)), std::span(filters).subspan(2));
    return [this, call, images = images_of(call, window)]() mutable {
      images.x = raw<Code>(call.in(Codes));
      images.quantiser = quantiser_of(call, Scale);
      const IntegerResult y{.data = call.out().data(),
                            .quantiser = result,
                            .bias = floats_or_null(call, Bias),
                            .activation = epilogue.activation};
      if (dense) return convolve(images, *dense, y, call.context.engine.pool());
      convolve_depthwise(images, *depthwise, y, call.context.engine.pool());
    };
  }
};

struct CodeMaxPool {
  std::shared_ptr<const Node> node;

  static std::string name() { return "Pool<max,u8>"; }
  void infer(Inference& in) const { infer_pool(in, *node); }

  Launch prepare(const Call& call) const {
    return [call, images = images_of(call, pool_window(call, *node))]() mutable {
      images.x = raw<Code>(call.in(Codes));
      max_pool(images, raw<Code>(call.out()), call.context.engine.pool());
    };
  }
};

struct CodeAveragePool {
  std::shared_ptr<const Node> node;
  Quantiser from, to;

  static std::string name() { return "Pool<mean,u8>"; }
  void infer(Inference& in) const { infer_pool(in, *node); }

  Launch prepare(const Call& call) const {
    return [this, call, images = images_of(call, pool_window(call, *node)),
            counts_padding = node->flag("count_include_pad")]() mutable {
      images.x = raw<Code>(call.in(Codes));
      images.quantiser = from;
      average_pool(images, counts_padding, to, raw<Code>(call.out()), call.context.engine.pool());
    };
  }
};

struct CodeGlobalAverage {
  Quantiser from, to;

  static std::string name() { return "Pool<global mean,u8>"; }

  static void infer(Inference& in) {
    Dims shape = in.shape(Codes);
    std::fill(shape.begin() + 1, shape.end() - 1, 1);
    in.set_shape(0, shape);
  }

  void evaluate(const Call& call) const {
    const Tensor& x = call.in(Codes);
    const int64_t pixels = element_count(spatial_sizes(x));
    require(pixels > 0, "the mean of an empty image cannot be quantised");
    average_images(
        {.batch = x.shape()[0], .channels = x.shape().back(), .x = raw<Code>(x), .quantiser = from},
        pixels, to, raw<Code>(call.out()), call.context.engine.pool());
  }
};

struct CodeOperation {
  static constexpr int kTraits = InPlace | Elementwise;
  CodeArithmetic arithmetic;
  std::string suffix;

  std::string name() const { return (arithmetic.multiplies ? "Times<u8>" : "Sum<u8>") + suffix; }
  static void infer(Inference& in) { infer_broadcast(in); }

  void evaluate(const Call& call) const {
    combine(arithmetic, call.in(0), call.in(1), call.out(), call.context.engine.pool());
  }
};

/// Puts the kernel in the place of the nodes from `first` to `last`. Its first input and its result
/// have the channels last.
template <class Kernel>
void replace_layer(const Node& first, Node& last, std::vector<Edge*> inputs, Kernel kernel) {
  const Match m(last);
  const int64_t rank = rank_of(last.output());
  inputs[0] = m.build("Transpose", {inputs[0]}, {{"perm", to_channels_last(rank)}});
  Edge& result = add_kernel(last, first.op, inputs, std::move(kernel));
  result.producer->name = first.name.empty() ? first.output().name : first.name;
  replace_node(last, *m.build("Transpose", {&result}, {{"perm", to_channels_first(rank)}}));
}

bool is_image(const Edge& edge) { return rank_of(edge) >= 3 && rank_of(edge) <= 5; }

void lower_convolution(Lowering& lowering, Node& node) {
  if (!is_image(*node.input(0)) || !is_image(node.output()) || !has_integer_operands(node, 0))
    return;
  const QuantisedWeight w = QuantisedWeight::behind(*node.input(1), 0).value();
  const Shape& filters = w.codes.shape();
  const int64_t groups = node.integer("group", 1);
  if (groups < 1 || filters[0] % groups != 0) return;
  const QuantisedActivation x = QuantisedActivation::behind(*node.input(0)).value();
  Epilogue epilogue = Epilogue::after(node, {.bias = node.input(2), .takes_bias = false});
  IntegerConvolution kernel{.node = attributes_of(node),
                            .filters = filters,
                            .epilogue = epilogue.settings,
                            .result = take_quantiser(epilogue)};
  if (groups > 1 && filters[0] == groups && filters[1] == 1 && w.depth() <= kMaxDepthwiseTaps) {
    kernel.depthwise = lowering.later(
        [w, width = filters.back()] { return depthwise_filters(w.matrix(), width); });
  } else {
    kernel.dense = lowering.later([w, groups, taps = w.depth() / filters[1]] {
      return pack_groups(w.matrix(), groups, taps);
    });
  }
  replace_layer(node, *epilogue.end, {x.codes, x.scale, x.zero, node.input(2)}, kernel);
}

std::optional<QuantisedActivation> fixed_operand(const Edge& edge) {
  const auto operand = QuantisedActivation::behind(edge);
  return operand && operand->fixed() ? operand : std::nullopt;
}

void lower_arithmetic(Node& node) {
  const auto a = fixed_operand(*node.input(0));
  const auto b = fixed_operand(*node.input(1));
  if (!a || !b || node.opset < 7) return;
  Epilogue epilogue = Epilogue::after(node, {.takes_bias = false});
  const auto result = take_quantiser(epilogue);
  if (!result) return;
  const CodeOperation kernel{.arithmetic = {.multiplies = node.op == "Mul",
                                            .left = *a->fixed(),
                                            .right = *b->fixed(),
                                            .result = *result,
                                            .activation = epilogue.settings.activation},
                             .suffix = epilogue.settings.suffix};
  epilogue.replace(node, add_kernel(*epilogue.end, node.op, {a->codes, b->codes}, kernel));
}

/// Whether every window meets the image, and each of its taps is there or in the padding.
bool has_plain_windows(const Node& pool) {
  const Ints kernel = pool.integers("kernel_shape");
  const Ints pads = pool.integers("pads");
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] >= kernel.at(i % kernel.size())) return false;
  }
  return !(pool.flag("ceil_mode") && pool.flag("count_include_pad")) &&
         std::ranges::all_of(pool.integers("dilations"), [](int64_t step) { return step == 1; }) &&
         element_count(kernel) <= kMaxAveragedTaps;
}

void lower_average(Node& node) {
  const auto x = QuantisedActivation::behind(*node.input(0));
  const auto y = QuantisedActivation::ahead_of(node.output());
  if (!x || !y || !x->fixed() || !y->fixed() || !is_image(node.output())) return;
  Node& last = *y->codes->producer;
  if (node.op == "GlobalAveragePool") {
    replace_layer(node, last, {x->codes}, CodeGlobalAverage{*x->fixed(), *y->fixed()});
  } else if (has_plain_windows(node)) {
    replace_layer(node, last, {x->codes},
                  CodeAveragePool{attributes_of(node), *x->fixed(), *y->fixed()});
  }
}

bool pools_codes(const Node& node) {
  return node.op == "MaxPool" && node.outputs().size() == 1 && is_image(*node.input(0)) &&
         node.input(0)->type.dtype == DType::UInt8;
}

}  // namespace

void lower_integer_images(Lowering& lowering) {
  lowering.for_each_plain_node([&](Node& node) {
    if (node.op == "Conv") return lower_convolution(lowering, node);
    if (node.op == "Add" || node.op == "Mul") return lower_arithmetic(node);
    if (node.op == "AveragePool" || node.op == "GlobalAveragePool") return lower_average(node);
    if (pools_codes(node))
      replace_layer(node, node, {node.input(0)}, CodeMaxPool{attributes_of(node)});
  });
}

}  // namespace onnxkit
