// Questions that rewrites ask about edges and nodes.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace onnxkit {

/// -1 if it is not known.
inline int64_t rank_of(const Edge& edge) {
  return edge.type.is_tensor() && edge.type.shape ? std::ssize(*edge.type.shape) : -1;
}

/// Whether the two are proved to have one shape.
inline bool same_shape(const Edge& a, const Edge& b) {
  return rank_of(a) >= 0 && rank_of(b) >= 0 && a.type.shape == b.type.shape;
}

inline bool is_float32(const Edge& edge) {
  return edge.type.is_tensor() && edge.type.dtype == DType::Float32;
}

/// Whether inference could make nothing of the node, as of an invalid one in a branch that may
/// never be taken. Nothing may be assumed of its inputs.
inline bool is_doubtful(const Node& node) {
  return node.checks_data && (node.outputs().empty() || !node.output().type.shape);
}

/// False for a lowered node, which keeps its operator's name only as a label.
inline bool is_plain(const Node& node, std::string_view op) {
  return node.op == op && node.kernel == nullptr;
}

/// The node that makes the edge, if it is a plain `op`.
inline Node* made_by(const Edge* edge, std::string_view op) {
  return edge != nullptr && edge->producer != nullptr && is_plain(*edge->producer, op)
             ? edge->producer
             : nullptr;
}

/// The one node that reads the edge, once and from the same graph; otherwise null.
Node* only_reader(const Edge& edge);

/// The value of a numeric constant with one element.
std::optional<double> scalar_value(const Edge* edge);

/// Whether the edge is a short constant with `value` throughout.
bool is_all(const Edge* edge, double value);

/// A list that is an attribute or a constant input. Empty if it is left out; nothing if not known.
std::optional<Ints> integers_of(const Node& node, size_t input, std::string_view attribute = {});

/// Whether `constant`, broadcast against `x`, varies along `axis` at most and widens nothing.
bool varies_only_along(const Edge& constant, const Edge& x, int64_t axis);

/// The operand of a binary node that is not `edge`.
inline Edge& other_input(const Node& node, const Edge& edge) {
  return *node.input(node.input(0) == &edge ? 1 : 0);
}

}  // namespace onnxkit
