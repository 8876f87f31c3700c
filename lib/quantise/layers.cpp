#include "quantise/layers.hpp"

#include <algorithm>

#include "core/cast.hpp"
#include "core/strided.hpp"

namespace onnxkit {
namespace {

/// Below this, scales and extra nodes take back most of what a narrower weight saves.
constexpr int64_t kSmallestWeight = 1024;
/// Each row of a smaller table counts for much, and together they take little room.
constexpr int64_t kSmallestTable = 1 << 14;

bool is_weight(const Edge* edge) {
  return edge != nullptr && edge->is_initializer() && is_float32(*edge) &&
         edge->constant->size() > 0;
}

bool is_large_weight(const Edge* edge) {
  return is_weight(edge) && edge->constant->size() >= kSmallestWeight;
}

std::optional<Layer> as_product(const Node& node) {
  const bool is_plain_gemm = node.op == "Gemm" && !node.flag("transA") &&
                             node.real("alpha", 1) == 1 && node.real("beta", 1) == 1;
  if ((node.op != "MatMul" && !is_plain_gemm) || node.input(0)->constant) return std::nullopt;
  // A matrix that is also a table stands behind a Transpose.
  const Node* transpose = made_by(node.input(1), "Transpose");
  const Edge* stored = transpose != nullptr ? transpose->input(0) : node.input(1);
  if (!is_large_weight(stored) || rank_of(*stored) != 2) return std::nullopt;
  const Weight& matrix = *stored->constant;
  const bool flips = transpose != nullptr && transpose->integers("perm", {1, 0}) == Ints{1, 0};
  const auto flipped = [matrix] { return transposed(matrix.load(), {1, 0}); };
  const auto multiplies = [](const Node* reader) {
    return reader->op == "MatMul" || reader->op == "Gemm";
  };
  return {{.kind = Layer::Product,
           .node = &node,
           .weight = flips == node.flag("transB")
                         ? matrix
                         : Weight::computed(DType::Float32, {matrix.shape()[1], matrix.shape()[0]},
                                            flipped),
           .is_shared = std::ranges::count_if(node.input(1)->readers, multiplies) > 1}};
}

std::optional<Layer> as_layer(const Node& node) {
  if (is_doubtful(node)) return std::nullopt;
  if (auto product = as_product(node)) return product;
  const auto layer = [&](Layer::Kind kind, const Edge* weight) {
    return Layer{.kind = kind, .node = &node, .weight = *weight->constant};
  };
  const auto bias_is_given = [&](size_t i) {
    return node.input(i) == nullptr || is_weight(node.input(i));
  };
  // Even a small one counts, since it would break a stretch of integer layers.
  if (node.op == "Conv" && is_weight(node.input(1)) && bias_is_given(2) && !node.input(0)->constant)
    return layer(Layer::Convolution, node.input(1));
  if (node.op == "Gather" && is_weight(node.input(0)) && rank_of(*node.input(0)) == 2 &&
      node.input(0)->constant->size() >= kSmallestTable && node.integer("axis", 0) == 0)
    return layer(Layer::Table, node.input(0));
  const bool recurs = node.op == "LSTM" || node.op == "GRU" || node.op == "RNN";
  if (recurs && is_weight(node.input(1)) && is_large_weight(node.input(2)))
    return layer(Layer::Recurrence, node.input(2));
  const auto is_matrix = [](const Edge* edge) {
    return is_large_weight(edge) && rank_of(*edge) > 1;
  };
  const auto other = std::ranges::find_if(node.inputs(), is_matrix);
  if (other != node.inputs().end()) return layer(Layer::Other, *other);
  return std::nullopt;
}

/// Whether the correction went into an Add of one number for each column.
bool correct_bias(Node& add, const Edge& product, const Floats& correction) {
  const Edge& bias = other_input(add, product);
  if (!is_weight(&bias) || rank_of(bias) < 1 || bias.constant->size() != std::ssize(correction) ||
      bias.constant->shape().back() != std::ssize(correction))
    return false;
  Floats sum = to_vector<float>(bias.constant->load());
  std::ranges::transform(sum, correction, sum.begin(), std::plus());
  add.set_input(add.input(0) == &product ? 1 : 0,
                Match(add).constant(tensor_of(bias.constant->shape(), sum), "bias"));
  return true;
}

}  // namespace

std::vector<Layer> layers_of(const Graph& graph) {
  std::vector<Layer> layers;
  for_each_node(graph, [&](const Node& node) {
    if (auto layer = as_layer(node)) layers.push_back(std::move(*layer));
  });
  return layers;
}

void replace_product(Node& layer, const Floats& correction,
                     FunctionRef<Edge*(const Match&)> build) {
  const Match m(layer);
  Edge* product = build(m);
  Edge* result = layer.input(2) != nullptr ? m.build("Add", {product, layer.input(2)}) : product;
  if (!correction.empty()) {
    const Edge& unbiased = result != product ? *product : layer.output();
    Node* next = only_reader(unbiased);
    if (next == nullptr || next->op != "Add" || !correct_bias(*next, unbiased, correction))
      result = m.build("Add", {result, m.constant(vector_of(correction), "bias")});
  }
  replace_node(layer, *result);
}

}  // namespace onnxkit
