#include "lowering/lowering.hpp"

namespace onnxkit {

Edge& add_sizes(const Graph& top, const Node& before, const Dims& sizes, const Type& type) {
  std::vector<Edge*> sources;
  std::vector<Dims> shapes;
  for (Edge* input : top.inputs) {
    if (rank_of(*input) < 0) continue;
    sources.push_back(input);
    shapes.push_back(*input->type.shape);
  }
  const auto infer = [=](Inference& in) {
    Sizes known;
    for (size_t i = 0; i < shapes.size(); ++i) {
      for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
        const auto name = shapes[i][axis].name();
        if (name && in.shape(i)[axis].is_number()) known[*name] = in.shape(i)[axis].number();
      }
    }
    in.outputs[0] = {type, {}, sizes};
    for (Dim& size : *in.outputs[0].elements) size = size.substituted(known);
  };
  return add_kernel(before, "Sizes", sources, {.traits = Static, .infer = infer});
}

void detach_sizes(Lowering& lowering) {
  lowering.for_each_node([&](Node& node) {
    const Edge& edge = node.output();
    if (node.outputs().size() > 1 || !edge.elements ||
        !std::ranges::all_of(*edge.elements, &Dim::is_known))
      return;
    replace_node(node, add_sizes(lowering.top, node, *edge.elements, edge.type));
  });
}

}  // namespace onnxkit
