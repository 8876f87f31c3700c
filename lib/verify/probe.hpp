// Looking at a model's inner tensors, and putting other values in their place.
#pragma once

#include <map>

#include "graph/module.hpp"
#include "kernels/product_backends.hpp"

namespace onnxkit {

/// Tensors of a main graph, by name.
using Trace = std::map<std::string, Value>;

/// Runs one model as written, always on the same inputs. The readers of each `replaced` tensor get
/// the value that is given for it.
struct Probe {
  const Module& module;
  std::span<const NamedValue> inputs;
  Engine engine;

  std::vector<NamedValue> outputs(const Trace& replaced = {}) const;
  /// What the nodes make of these tensors, before any is replaced. Unknown names are left out.
  Trace trace(const Strings& names, const Trace& replaced = {}) const;
};

}  // namespace onnxkit
