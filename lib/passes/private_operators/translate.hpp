// ONNX Runtime's private operators, each defined by a translation into standard ones.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

struct Translated {
  /// Written in the module's version of ai.onnx, unless that cannot express it. Its `opsets` then
  /// have the first version that can.
  std::shared_ptr<const Function> function{};
  /// Why there is no function, if the operator is supported in other forms.
  std::string obstacle{};
};

/// Relies on the facts that inference has left on the node's inputs.
Translated translate_private(const Module& module, const Node& node);

/// The names of the operators that have a translation, sorted.
Strings private_operator_names();

}  // namespace onnxkit
