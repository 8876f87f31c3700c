// Making a graph smaller without changing what it computes.
#pragma once

#include <functional>

#include "graph/module.hpp"
#include "passes/infer.hpp"

namespace onnxkit {

struct Simplification {
  enum Purpose : std::uint8_t {
    /// Standard ONNX in the model's opset, and no larger. Its guards are those that no node checks
    /// any more, in axis symbols.
    File,
    /// Nodes of any opset and weights of any size. Its guards are all that its facts rest on.
    Running,
  };
  Purpose purpose = File;
  /// Whether a file may take sizes of one name as equal, which becomes a guard. For running they
  /// always are, and the executor checks it.
  bool trusts_names = false;
  /// Whether a guard stays when another node has taken its check over, to name the original one.
  bool keeps_origins = false;
  /// Whether DequantizeLinear is not folded for running either.
  bool keeps_weights_quantised = false;
  /// Names of passes to leave out.
  Strings skip{};
  /// Called after each pass that changed something.
  std::function<void(std::string_view pass)> after_pass{};
};

/// For each pass that did anything, its name and the number of changes.
using Changes = std::vector<std::pair<std::string, int64_t>>;

/// Runs all passes to a fixed point, and leaves the facts up to date. Refuses an invalid graph.
Changes simplify(Module& module, const Simplification& options = {});

/// Infers the module, refuses it if it is invalid, and adds all that the facts rest on to its
/// guards.
Inferred infer_with_guards(Module& module, Assume assume = Assume::Always);

}  // namespace onnxkit
