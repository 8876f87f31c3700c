// A graph's parts in words, for tables, pictures and differences.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// To at most this many columns. Names differ at both ends, so it is the middle that goes.
std::string shortened(const std::string& text, size_t width);

/// The node's name or, if it has none, its first output's.
std::string label_of(const Node& node);

/// "[1, 2.5, 3, ...]", or a lone element as it is.
std::string first_elements(const Tensor& tensor, int64_t most);

/// The value of a short weight, and the type of a longer one.
std::string describe(const Weight& weight);

/// "[2,2]", "0.5", "'constant'"
std::string describe(const Attribute& attribute);

/// The modules that each node lies in, outermost first, from its name or else from its weights'.
std::vector<Strings> scopes_of(const std::vector<const Node*>& nodes);

}  // namespace onnxkit
