// A cache of [batch, heads, length, depth] can grow in place only if each head has room behind it:
//
//     head 0              head 1
//     r r r r . . . .     r r r r . . . .        . is a spare row
//
// It is then a tensor whose axis is longer than its edge's type says. Only a kernel that takes its
// lengths from formulas, and its strides from the tensor, can work on that.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

inline constexpr std::string_view kInputsWithSpareRows = "inputs_with_spare_rows";

/// If the node `Appends` and takes them in its first input, it takes them in its output too.
inline void allow_spare_rows(Node& lowered, const Ints& inputs) {
  lowered.attributes.set({std::string(kInputsWithSpareRows), inputs});
}

inline bool allows_spare_rows(const Node& node, size_t input) {
  return node.kernel != nullptr &&
         std::ranges::count(node.integers(kInputsWithSpareRows), static_cast<int64_t>(input)) > 0;
}

}  // namespace onnxkit
