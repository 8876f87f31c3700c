// The Graphviz text of single boxes.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Text for an HTML-like label, shortened if it is very long.
std::string markup(std::string_view text);

/// The attributes of a box with a bold title and smaller lines under it.
std::string box_attributes(const std::string& title, const Strings& lines, std::string_view colour);

/// The family of the node's operator, which gives it its colour; empty if it has none.
std::string_view family_of(const Node& node);

/// Its attributes, and the inputs for which `is_inside` holds.
Strings node_lines(const Node& node, FunctionRef<bool(const Edge&)> is_inside);

/// A node's box, with its name and those lines.
std::string node_attributes(const Node& node, FunctionRef<bool(const Edge&)> is_inside);

/// Whether the node only computes with sizes.
bool is_shape_arithmetic(const Node& node);

/// "batch×64×56×56", with the element type unless it is float32.
std::string edge_label(const Type& type);

}  // namespace onnxkit
