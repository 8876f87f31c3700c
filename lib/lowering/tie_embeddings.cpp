#include "lowering/tie_embeddings.hpp"

#include <mutex>

#include "kernels/pack.hpp"
#include "passes/facts.hpp"

namespace onnxkit {
namespace {

bool is_tied(const Edge& matrix) {
  if (!matrix.is_initializer() || !is_float32(matrix) || rank_of(matrix) != 2 ||
      matrix.constant->packing() || matrix.readers.size() != 2)
    return false;
  const auto multiplies = [&](const Node* node) {
    return is_plain(*node, "MatMul") && node->input(1) == &matrix;
  };
  const auto makes_a_table = [](const Node* node) {
    const Node* lookup = is_plain(*node, "Transpose") ? only_reader(node->output()) : nullptr;
    return lookup != nullptr && is_plain(*lookup, "Gather");
  };
  return std::ranges::any_of(matrix.readers, multiplies) &&
         std::ranges::any_of(matrix.readers, makes_a_table);
}

/// Folding knows that the transpose of a packed matrix has the same panels.
Weight packed_once(const Weight& matrix) {
  struct Packed {
    std::once_flag once;
    Panels panels;
  };
  const auto packed = std::make_shared<Packed>();
  return matrix.with_panels({.axis = ColumnAxis::Last, .encoding = Encoding::Float32}, [=] {
    std::call_once(packed->once, [&] { packed->panels = panels_of(matrix, ColumnAxis::Last); });
    return packed->panels;
  });
}

}  // namespace

void tie_embeddings(Graph& top) {
  for (Edge& edge : top.edges()) {
    if (is_tied(edge)) edge.constant = packed_once(*edge.constant);
  }
}

}  // namespace onnxkit
