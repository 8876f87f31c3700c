// Convolutions with 8-bit filters, and the stretches of the graph that stay codes between them.
#include <cmath>
#include <ranges>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "graph/edit.hpp"
#include "ops/table.hpp"
#include "quantise/methods.hpp"
#include "quantise/rounding.hpp"

namespace onnxkit {
namespace {

/// Its results are some of its input's values, and so keep that range.
bool only_picks(const Node& node) {
  static const std::set<std::string_view> operators = {"MaxPool", "Reshape", "Transpose",
                                                       "Slice",   "Split",   "Flatten"};
  return operators.contains(node.op);
}

bool is_elementwise(const Node& node) {
  const Operator* op = find_operator(node);
  return op != nullptr && op->is(Elementwise) && !node.op.starts_with("Cast");
}

/// Whether runtimes can run it on codes, or near enough that leaving them would cost more.
bool links_layers(const Node& node) {
  static const std::set<std::string_view> operators = {"AveragePool", "GlobalAveragePool", "Concat",
                                                       "Resize", "BatchNormalization"};
  return only_picks(node) || is_elementwise(node) || operators.contains(node.op);
}

/// The tensor of which an edge is an element-wise function, as Sigmoid(x) * x is of x.
using Sources = std::map<const Edge*, const Edge*>;

const Edge* source_of(const Node& node, const Sources& sources) {
  std::set<const Edge*> found;
  for (const Edge* input : node.inputs()) {
    if (input != nullptr && !input->constant)
      found.insert(sources.contains(input) ? sources.at(input) : input);
  }
  return is_elementwise(node) && found.size() == 1 ? *found.begin() : nullptr;
}

/// Rounding here would only add error: the kernel in front applies a clamp that follows, and a
/// function in several nodes is one table.
bool is_inner(const Edge& edge, const Sources& sources) {
  const Node* next = only_reader(edge);
  if (next != nullptr && (next->op == "Relu" || next->op == "Clip")) return true;
  const auto continues = [&](const Node* reader) {
    return sources.contains(&edge) && source_of(*reader, sources) == sources.at(&edge);
  };
  return std::ranges::all_of(edge.readers, continues);
}

Edge* rounded(const Match& m, Edge* values, Quantiser range) {
  Edge* scale = m.constant(scalar_of(range.scale), "scale");
  Edge* zero = m.constant(scalar_of(static_cast<Code>(range.zero)), "zero");
  return m.build("DequantizeLinear",
                 {m.build("QuantizeLinear", {values, scale, zero}), scale, zero});
}

Floats bias_of(const Node& convolution) {
  const Edge* bias = convolution.input(2);
  return bias != nullptr ? to_vector<float>(bias->constant->load())
                         : Floats(convolution.input(1)->constant->shape()[0]);
}

/// Adds what rounding the filters takes from the mean of each result.
void correct(Floats& bias, const Layer& layer, const ChannelCodes& codes, const Channels& x) {
  const Tensor filters = layer.weight.load();
  const auto [count, width, taps] = split_at(filters.shape(), 1);
  const int64_t per_group = count / layer.node->integer("group", 1);
  for (int64_t at = 0; at < filters.size(); at += taps) {
    const int64_t filter = at / taps / width;
    double missed = 0;
    for (int64_t i = at; i < at + taps; ++i)
      missed +=
          raw<float>(filters)[i] - raw<std::int8_t>(codes.codes)[i] * double{codes.scales[filter]};
    bias[filter] +=
        static_cast<float>(missed * x.mean(filter / per_group * width + at / taps % width));
  }
}

Floats least_scales_of(const Layer& layer, const Channels& x, Quantiser range) {
  const auto [count, width, taps] = split_at(layer.weight.shape(), 1);
  // Depthwise kernels widen their operands first.
  if (width == 1 && layer.node->integer("group", 1) > 1) return Floats(count);
  Floats high_codes(width);
  for (size_t c = 0; c < x.sums.size(); ++c) {
    const double lowest = -range.zero * double{range.scale};
    high_codes[c % width] = std::max(
        high_codes[c % width], high_code((x.mean(c) - lowest) / range.scale,
                                         x.mean_square(c, lowest) / range.scale / range.scale));
  }
  // Kernels go through the channels of one tap after another.
  const Tensor by_taps = transposed(layer.weight.load().reshaped({count, width, taps}), {2, 1, 0});
  return unsaturating_scales(by_taps.reshaped({taps * width, count}), high_codes);
}

Edge* dequantised(const Match& m, const Tensor& codes, const Floats& scales,
                  std::string_view role) {
  return m.build("DequantizeLinear",
                 {m.constant(codes, role), m.constant(vector_of(scales), "scales"),
                  m.constant(Tensor(codes.dtype(), {std::ssize(scales)}), "zeros")},
                 {{"axis", int64_t{0}}});
}

}  // namespace

std::vector<Edge*> edges_between(const Graph& graph, const Nodes& convolutions) {
  std::vector<const Node*> nodes;
  for_each_node(graph, [&](const Node& node) { nodes.push_back(&node); });
  std::set<const Edge*> before;
  for (const Node* node : std::views::reverse(nodes)) {
    const auto leads_on = [&](const Edge* output) { return before.contains(output); };
    if (convolutions.contains(node) ||
        (links_layers(*node) && std::ranges::any_of(node->outputs(), leads_on)))
      before.insert(node->inputs().begin(), node->inputs().end());
  }
  std::set<const Edge*> behind;
  Sources sources;
  std::vector<Edge*> between;
  for (const Node* node : nodes) {
    const auto comes_from_one = [&](const Edge* input) { return behind.contains(input); };
    if (!convolutions.contains(node) &&
        !(links_layers(*node) && std::ranges::any_of(node->inputs(), comes_from_one)))
      continue;
    // A clamp belongs to the kernel in front of it, and so its result starts anew.
    const Edge* source =
        node->op == "Relu" || node->op == "Clip" ? nullptr : source_of(*node, sources);
    for (Edge* edge : node->outputs()) {
      if (!is_float32(*edge)) continue;
      behind.insert(edge);
      if (source != nullptr) sources[edge] = source;
      if (before.contains(edge) && !is_inner(*edge, sources)) between.push_back(edge);
    }
  }
  return between;
}

Ranges choose_ranges(const Graph& graph, const Activities& activities, double caution) {
  Ranges ranges;
  for (const auto& [name, activity] : activities) {
    if (activity.histogram) ranges[name] = activity.histogram->best_quantiser(caution);
  }
  for_each_node(graph, [&](const Node& node) {
    if (!only_picks(node) || !ranges.contains(node.input(0)->name)) return;
    for (const Edge* edge : node.outputs()) {
      if (ranges.contains(edge->name)) ranges[edge->name] = ranges[node.input(0)->name];
    }
  });
  return ranges;
}

void round_between(Graph& graph, const Nodes& convolutions, const Ranges& ranges) {
  for (Edge* edge : edges_between(graph, convolutions)) {
    if (!ranges.contains(edge->name)) continue;
    const std::list<Node*> readers = edge->readers;
    Edge* result = rounded(Match(*edge->producer), edge, ranges.at(edge->name));
    for (Node* reader : readers) {
      // An output of the graph needs no rounding.
      for (size_t i = 0; i < reader->inputs().size() && !reader->op.empty(); ++i) {
        if (reader->input(i) == edge) reader->set_input(i, result);
      }
    }
  }
  for_each_graph(graph, [](Graph& each) { sort_nodes(each); });
}

void quantise_convolution(Layer& layer, const Activity& input, Quantiser range) {
  Floats bias = bias_of(*layer.node);
  Floats least_scales = least_scales_of(layer, input.channels.value(), range);
  // The bias is counted in steps of the sum, and a filter of next to nothing would overflow that.
  for (size_t i = 0; i < bias.size(); ++i) {
    least_scales[i] =
        std::max(least_scales[i], std::max(std::abs(bias[i]) * 0x1p-28F, 1e-30F) / range.scale);
  }
  const ChannelCodes filters = round_channels(layer.weight.load(), 0, least_scales);
  correct(bias, layer, filters, input.channels.value());
  Floats steps;
  std::vector<std::int32_t> counts;
  for (size_t i = 0; i < bias.size(); ++i) {
    steps.push_back(filters.scales[i] * range.scale);
    counts.push_back(
        static_cast<std::int32_t>(std::clamp(std::rint(bias[i] / steps[i]), -0x1p30F, 0x1p30F)));
  }
  layer.method = "int8, static";
  layer.rewrite = [=](Node& node) {
    const Match m(node);
    if (!made_by(node.input(0), "DequantizeLinear"))
      node.set_input(0, rounded(m, node.input(0), range));
    node.set_input(1, dequantised(m, filters.codes, filters.scales, "weights"));
    node.set_input(2, dequantised(m, vector_of(counts), steps, "bias"));
  };
}

void quantise_convolution(Layer& layer) {
  layer.method = "int8, dynamic";
  layer.rewrite = [filters = round_channels(layer.weight.load(), 0)](Node& node) {
    const Match m(node);
    Node& quantiser =
        node.graph().add_node("DynamicQuantizeLinear", node.opset, {node.input(0)}, &node);
    for (const char* part : {"codes", "scale", "zero"})
      quantiser.add_output(str("{}/{}", node.input(0)->name, part));
    node.set_input(0, m.build("DequantizeLinear", quantiser.outputs()));
    node.set_input(1, dequantised(m, filters.codes, filters.scales, "weights"));
  };
}

}  // namespace onnxkit
