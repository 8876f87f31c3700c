// What ONNX's own definitions say about an operator. The first call sets up their registry, which
// takes about 20 ms, so running a .okm file calls none of this.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Refuses a standard operator that its opset lacks, or whose attributes do not fit its definition.
void check_against_schema(const Node& node);

/// The function by which ONNX defines the node's operator, or null if there is none. Some depend
/// on the inputs' types, and are null while those are unknown.
std::shared_ptr<const Function> standard_function(const Node& node);

/// The inputs that give a node's float32 results their type. None unless that may be float16.
std::vector<size_t> float16_inputs(const Node& node);

struct StandardOperator {
  std::string name;
  int64_t since;
  /// Whether ONNX defines it by other operators.
  bool is_function;
};

/// All operators of the standard domains, by name.
std::vector<StandardOperator> standard_operators();

}  // namespace onnxkit
