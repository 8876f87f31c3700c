// Making a graph smaller without changing what it computes.
#pragma once

#include <functional>

#include "graph/module.hpp"
#include "passes/infer.hpp"

namespace onnxkit {

struct Simplification {
  enum Purpose : std::uint8_t {
    /// Standard ONNX in the model's opset, no larger, and right for every input.
    File,
    /// Nodes of any opset and weights of any size, right while no assumed size is zero.
    Running,
  };

  Purpose purpose = File;
  /// Names of passes to leave out.
  Strings skip{};
  /// Called after each pass that changed something.
  std::function<void(std::string_view pass)> after_pass{};
};

struct Simplified {
  /// For each pass that did anything, its name and the number of changes.
  std::vector<std::pair<std::string, int64_t>> changes;
  Dims assumed_nonzero;
};

/// Runs all passes to a fixed point, and leaves the facts up to date. Refuses an invalid graph.
Simplified simplify(Module& module, const Simplification& options = {});

/// Each of the file's notes on shapes that the facts contradict, in words.
Strings stale_shapes(Graph& graph);

/// Replaces those notes with the facts.
void declare_shapes(Graph& graph);

}  // namespace onnxkit
