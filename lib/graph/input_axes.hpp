// How the symbols in sizes and guards relate to the axes of a model's inputs.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

struct InputAxis {
  size_t input, axis;
};

/// Stands for the size of one axis of an input, whatever that is called: "x[0]". Guards that
/// outlast a run use these, because names can be changed, fixed or shared.
std::string axis_symbol(const Graph& top, InputAxis place);

/// The axes that have each name, in order.
std::map<std::string, std::vector<InputAxis>> axes_by_name(const Graph& top);

/// The axis for each axis symbol, and the first for each name.
std::map<std::string, InputAxis> axes_by_symbol(const Graph& top);

/// Gives each of these axes its own symbol in place of a name.
void name_apart(Graph& top, const std::vector<InputAxis>& places);

/// Restates the guards, in subgraphs too, in axis symbols. Drops those about inputs that are gone.
void pin_guards_to_axes(Graph& top);

/// Puts numbers into the guards for the sizes of the inputs that have a default.
void settle_guards_on_defaults(Graph& top);

/// Each guard at any depth in words, with a size's name wherever that is unambiguous.
Strings describe_guards(const Graph& top);

/// The same for one, with the sizes that break it: "... needs 4 * batch = 4, but batch is 3".
std::string describe_failure(const Guard& guard, const Graph& top, const Sizes& sizes);

/// The refusal of a model whose own guard fails.
Error refusal_for(const Guard& guard, const Graph& top, const Sizes& sizes);

}  // namespace onnxkit
