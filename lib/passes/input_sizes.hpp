// The sizes of a model's inputs: naming the open ones, and fixing them on request.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Whether a declared size only says "open": -1, nothing, or a word such as "None" or "?". Two of
/// those are unrelated.
bool is_placeholder(const Dim& declared);

/// Gives each input its declared type, with an identifier for every size that is not a number.
void name_input_sizes(Graph& graph);

/// Fixes the size that has this name, as an identifier or as the file spells it.
void set_named_size(Graph& graph, const std::string& name, int64_t size);

struct InputShape {
  Edge* input;
  Dims shape;
};

/// Reads "[NAME:]1,3,224,224", "1x3x224x224", "[1,3,224,224]" or "batch,3,224,224".
InputShape parse_input_shape(const Graph& graph, std::string_view text);

/// Fixes or renames open sizes. Other inputs follow where they share a size's name.
void set_input_shape(Graph& graph, const InputShape& request);

/// A refusal that lists the inputs.
Error no_such_input(const Graph& graph, std::string_view name);

/// The input of that name.
Edge& input_named(const Graph& graph, std::string_view name);

}  // namespace onnxkit
