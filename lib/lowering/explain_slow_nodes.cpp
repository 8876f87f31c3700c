// Gives a reason to each heavy node that no other pass has had a word for.
#include "lowering/lowering.hpp"
#include "ops/table.hpp"

namespace onnxkit {

void explain_slow_nodes(Lowering& lowering) {
  static const std::set<std::string_view> heavy_families = {"normalisation", "pooling"};
  lowering.for_each_plain_node([](Node& node) {
    const Operator* op = find_operator(node);
    if (!node.why_slow.empty() || !(op->macs || heavy_families.contains(op->family))) return;
    const Obstacle type = node.input(0) != nullptr ? wrong_type(*node.input(0)) : std::nullopt;
    node.why_slow = type.value_or(str("{} has no fast kernel in this form", node.op));
  });
}

}  // namespace onnxkit
