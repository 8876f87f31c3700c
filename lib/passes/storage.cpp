#include "passes/storage.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/halves.hpp"
#include "graph/edit.hpp"
#include "graph/weights.hpp"
#include "kernels/pack.hpp"
#include "passes/facts.hpp"

namespace onnxkit {
namespace {

/// Below this a tensor is a negligible part of a file, and tends to be a sensitive one.
constexpr int64_t kSmallestCompact = 4096;
/// Below this, four bits save little over eight.
constexpr int64_t kSmallestInt4 = 1 << 16;

/// The packing that the node's kernel reads.
std::optional<ColumnAxis> kernel_axis(const Node& node, const Edge& weight) {
  const bool is_matrix = rank_of(weight) == 2;
  if (node.op == "LSTM" || node.op == "GRU") {
    return node.input(1) == &weight || node.input(2) == &weight ? std::optional(ColumnAxis::Leading)
                                                                : std::nullopt;
  }
  if (node.op == "Transpose" && is_matrix) return ColumnAxis::First;
  if (node.input(1) != &weight) return std::nullopt;
  if (node.op == "MatMul" && is_matrix) return ColumnAxis::Last;
  if (node.op == "Gemm") return node.flag("transB") ? ColumnAxis::First : ColumnAxis::Last;
  return node.op == "Conv" && node.integer("group", 1) == 1 ? std::optional(ColumnAxis::First)
                                                            : std::nullopt;
}

std::optional<ColumnAxis> kernel_axis(const Edge& weight) {
  for (const Node* reader : weight.readers) {
    if (const auto axis = kernel_axis(*reader, weight)) return axis;
  }
  return std::nullopt;
}

/// Tables and filters are learnt. What goes into an Add may be a mask, and must stay exact.
bool is_learnt(const Edge& weight) {
  return kernel_axis(weight) || std::ranges::all_of(weight.readers, [&](const Node* reader) {
           return reader->op == "Gather" || reader->op == "MatMul" ||
                  reader->op.starts_with("Conv") || reader->op == "RNN" || reader->op == "Einsum";
         });
}

/// The encoding itself or the nearest wider one that suits the weight.
Encoding encoding_for(const Edge& edge, const Weight& weight, Encoding wanted, int64_t depth) {
  const bool integers = wanted >= Encoding::Int8;
  if (wanted == Encoding::Float32 || weight.size() < kSmallestCompact || !is_learnt(edge) ||
      (integers && depth < kScaleBlock))
    return Encoding::Float32;
  const float limit = wanted == Encoding::Float16 ? 65504 : 1e38F;
  const Tensor values = weight.load();
  bool fits = true;
  float largest = 0;
  for (const float x : values.as<float>()) {
    fits = fits && std::abs(x) <= limit;
    largest = std::max(largest, std::abs(x));
  }
  // Such a tensor would lie wholly among float16's coarse denormal numbers.
  if (!fits || (wanted == Encoding::Float16 && largest > 0 && largest < 1e-4F))
    return Encoding::Float32;
  return wanted == Encoding::Int4 && weight.size() < kSmallestInt4 ? Encoding::Int8 : wanted;
}

enum class Halves : std::uint8_t { Skip, Take };

/// The numbers of a float weight, as float32. One of 16 bits may stand behind a Cast.
std::optional<Weight> float_weight(const Edge& edge, Halves halves) {
  if (edge.is_initializer() && is_float32(edge)) return edge.constant;
  const Node* widening = is_float32(edge) ? made_by(&edge, "Cast") : nullptr;
  const Edge& stored = widening != nullptr ? *widening->input(0) : edge;
  if (halves == Halves::Skip || !stored.is_initializer() || !is_half(stored.type.dtype))
    return std::nullopt;
  return Weight::computed(DType::Float32, stored.constant->shape(),
                          [half = *stored.constant] { return cast(half.load(), DType::Float32); });
}

void for_each_matrix(Module& module, Halves halves, FunctionRef<void(Edge&, const Weight&)> visit) {
  std::vector<std::pair<Edge*, Weight>> matrices;
  for_each_graph(*module.graph, [&](Graph& graph) {
    for (Edge& edge : graph.edges()) {
      const auto weight = edge.readers.empty() ? std::nullopt : float_weight(edge, halves);
      if (weight && weight->shape().size() >= 2 && weight->size() > 0)
        matrices.emplace_back(&edge, *weight);
    }
  });
  // A visit may add edges.
  for (const auto& [edge, weight] : matrices) visit(*edge, weight);
}

/// Symmetric codes, with a scale for each block along `axis`, or else for each position on it.
struct Quantiser {
  Weight weight;
  DType dtype;
  int64_t axis;
  int64_t block = 0;

  Shape scale_shape() const {
    if (block == 0) return {weight.shape()[axis]};
    Shape shape = weight.shape();
    shape[axis] = ceil_div(shape[axis], block);
    return shape;
  }

  template <class Visit>
  void for_each(const Tensor& values, const Visit& visit) const {
    const auto [outer, size, inner] = split_at(values.shape(), axis);
    int64_t at = 0;
    for (int64_t row = 0; row < outer * size; ++row) {
      const int64_t first = block == 0
                                ? row % size
                                : (row / size * ceil_div(size, block) + row % size / block) * inner;
      for (int64_t i = 0; i < inner; ++i, ++at)
        visit(at, raw<float>(values)[at], block == 0 ? first : first + i);
    }
  }

  Tensor scales() const {
    Tensor result(DType::Float32, scale_shape());
    auto* scale = raw<float>(result);
    const float top = dtype == DType::Int8 ? 127 : 7;
    for_each(weight.load(), [&](int64_t, float x, int64_t group) {
      scale[group] = std::max({scale[group], std::abs(x) / top, 1e-30F});
    });
    return result;
  }

  Tensor codes() const {
    const Tensor scale = scales();
    Tensor result(dtype, weight.shape());
    for_each(weight.load(), [&](int64_t at, float x, int64_t group) {
      raw<std::int8_t>(result)[at] =
          static_cast<std::int8_t>(std::rint(x / raw<float>(scale)[group]));
    });
    return result;
  }
};

Node& add_dequantisation(Edge& edge, const Weight& weight, Encoding encoding, int64_t opset) {
  const bool by_columns = kernel_axis(edge) == ColumnAxis::Last;
  Quantiser q{weight, encoding == Encoding::Int8 ? DType::Int8 : DType::Int4, by_columns ? 1 : 0};
  // Blocks run along the axis that is summed over.
  if (opset >= 21)
    std::tie(q.axis, q.block) =
        std::pair(kernel_axis(edge) == ColumnAxis::Leading ? 2 : 1 - q.axis, kScaleBlock);
  Graph& graph = *edge.graph;
  Edge& codes =
      graph.add_initializer(edge.name + "_quantised",
                            Weight::computed(q.dtype, q.weight.shape(), [q] { return q.codes(); }));
  Edge& scales = graph.add_initializer(
      edge.name + "_scale",
      Weight::computed(DType::Float32, q.scale_shape(), [q] { return q.scales(); }));
  Node& node = graph.add_node("DequantizeLinear", opset, {&codes, &scales});
  node.attributes.set({"axis", q.axis});
  if (q.block > 0) node.attributes.set({"block_size", q.block});
  return node;
}

Node& add_cast(Edge& edge, DType dtype, int64_t opset) {
  const Weight narrow =
      Weight::computed(dtype, edge.constant->shape(),
                       [wide = *edge.constant, dtype] { return cast(wide.load(), dtype); });
  Node& node = edge.graph->add_node(
      "Cast", opset, {&edge.graph->add_initializer(str("{}_{}", edge.name, dtype), narrow)});
  node.attributes.set({"to", static_cast<int64_t>(DType::Float32)});
  return node;
}

/// Makes a 16-bit edge float32, and gives its readers a Cast of it, under its name.
void cast_for_readers(Edge& edge, int64_t opset) {
  Edge& narrow = edge.graph->add_edge(std::exchange(edge.name, edge.name + "_float32"));
  narrow.type = edge.type;
  narrow.declared = std::exchange(edge.declared, std::nullopt);
  replace_uses(edge, narrow);
  edge.type.dtype = DType::Float32;
  Node& node = edge.graph->add_node("Cast", opset, {&edge});
  node.attributes.set({"to", static_cast<int64_t>(narrow.type.dtype)});
  node.add_output(narrow);
}

/// Scales are float32, since small ones would be denormal in float16, and so is what they give.
/// Of a table, only the rows that are looked up are cast back.
void restore_half_type(Edge& weight, int64_t opset) {
  std::vector<Node*> lookups;
  std::ranges::copy_if(weight.readers, std::back_inserter(lookups),
                       [](const Node* reader) { return reader->op == "Gather"; });
  cast_for_readers(weight, opset);
  for (Node* lookup : lookups) {
    lookup->set_input(0, &weight);
    cast_for_readers(lookup->output(), opset);
  }
}

}  // namespace

bool has_half_matrices(const Module& module) {
  bool found = false;
  for_each_weight(module, [&](const std::string&, const Weight& weight) {
    found = found || (is_half(weight.dtype()) && weight.shape().size() >= 2 &&
                      weight.size() >= kSmallestCompact);
  });
  return found;
}

void pack_weights(Module& module, std::optional<Encoding> encoding) {
  for_each_matrix(module, Halves::Skip, [&](Edge& edge, const Weight& weight) {
    if (weight.packing() &&
        weight.packing()->encoding == encoding.value_or(weight.packing()->encoding))
      return;
    const auto axis = kernel_axis(edge);
    Packing packing{axis.value_or(ColumnAxis::First), Encoding::Float32};
    packing.encoding = encoding_for(edge, weight, encoding.value_or(Encoding::Float32),
                                    panel_form(weight.shape(), packing).depth);
    // Asking for integers must not widen a weight that they do not suit.
    if (weight.packing() && encoding >= Encoding::Int8 && packing.encoding == Encoding::Float32)
      return;
    // Padding to whole panels must not make a narrow matrix much larger.
    const bool pays = (axis || packing.encoding != Encoding::Float32) &&
                      panel_form(weight.shape(), packing).byte_size() <= weight.byte_size() / 8 * 9;
    if (pays) {
      edge.constant =
          packed_weight(weight.shape(), packing, [=] { return pack(weight.load(), packing); });
    } else if (weight.packing()) {
      edge.constant =
          Weight::computed(weight.dtype(), weight.shape(), [=] { return weight.load(); });
    }
  });
}

void narrow_weights(Module& module, Encoding encoding) {
  constexpr std::array kFirstOpset = {1, 6, 13, 13, 21};
  const int64_t opset = module.opsets.try_emplace("", *newest_opset("")).first->second;
  const int needed = kFirstOpset.at(static_cast<size_t>(encoding));
  if (opset < needed)
    throw Error(
        str("such weights need opset {} in an ONNX file, but the model has {}", needed, opset),
        str("add --opset {}, or write a .okm file", needed));
  const Halves halves = encoding >= Encoding::Int8 ? Halves::Take : Halves::Skip;
  for_each_matrix(module, halves, [&](Edge& edge, const Weight& weight) {
    const Encoding chosen =
        encoding_for(edge, weight, encoding,
                     weight.size() / weight.shape()[0] + (rank_of(edge) == 2 ? kScaleBlock : 0));
    if (chosen == Encoding::Float32) return;
    Node& node =
        chosen >= Encoding::Int8
            ? add_dequantisation(edge, weight, chosen, opset)
            : add_cast(edge, chosen == Encoding::Float16 ? DType::Float16 : DType::BFloat16, opset);
    edge.constant.reset();
    if (edge.producer != nullptr) edge.graph->erase(*edge.producer);
    node.add_output(edge);
    if (is_half(edge.type.dtype)) restore_half_type(edge, opset);
  });
  for_each_graph(*module.graph, [](Graph& graph) { sort_nodes(graph); });
  remove_dead_code(*module.graph);
  module.ir_version = std::max<int64_t>(module.ir_version, encoding == Encoding::Int4 ? 10 : 4);
}

}  // namespace onnxkit
