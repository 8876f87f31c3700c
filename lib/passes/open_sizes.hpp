// Opening sizes other than the batch, which the exporter wrote into the graph's constants.
#pragma once

#include "graph/input_axes.hpp"
#include "graph/module.hpp"

namespace onnxkit {

struct OpenedAxis {
  InputAxis place;
  std::string name;
};

/// Gives these fixed axes their names, and rewrites the constants that spell out what follows from
/// them. Refuses, naming the node, where it cannot tell how. Returns whether it rewrote any.
bool open_sizes(Module& module, const std::vector<OpenedAxis>& axes);

/// Refuses, naming the node, a size that works only at its old value.
void require_free(const Module& module, const std::string& name, const Sizes& old_sizes);

}  // namespace onnxkit
