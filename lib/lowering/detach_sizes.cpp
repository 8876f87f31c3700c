// Cuts shape arithmetic loose from the tensors that it measures.
#include "lowering/lowering.hpp"

namespace onnxkit {
namespace {

struct SizeList {
  static constexpr int kTraits = Static;
  Type type;
  Dims sizes;
  /// The shapes of the node's inputs, in the symbols that `sizes` are in.
  std::vector<Dims> sources{};

  static std::string name() { return "Sizes"; }

  /// The input and the axis that have this size.
  std::optional<std::pair<size_t, size_t>> find(const Dim& symbol) const {
    for (size_t input = 0; input < sources.size(); ++input) {
      const auto found = std::ranges::find(sources[input], symbol);
      if (found != sources[input].end()) return {{input, found - sources[input].begin()}};
    }
    return std::nullopt;
  }

  void infer(Inference& in) const {
    in.outputs[0] = {.type = type, .elements = sizes};
    if (sources.empty()) return;
    for (Dim& size : *in.outputs[0].elements) {
      size = size.mapped([&](const Dim& symbol) {
        const auto [input, axis] = find(symbol).value();
        return in.shape(input).at(axis);
      });
    }
  }
};

}  // namespace

Edge* Lowering::sizes(const Node& before, const Dims& sizes, const std::vector<Edge*>& sources) {
  SizeList list{.type = {DType::Int64, Dims{std::ssize(sizes)}}, .sizes = sizes};
  if (std::ranges::all_of(sizes, &Dim::is_known)) {
    // Every block of a model needs the same list, so it is made once, ahead of them all.
    Edge*& shared = sizes_[{&before.graph(), key_of(sizes)}];
    if (shared == nullptr || shared->producer == nullptr)
      shared = &add_kernel(before.graph().nodes().front(), "Sizes", {}, list);
    return shared;
  }
  for (const Edge* source : sources) list.sources.push_back(source->type.shape.value());
  bool has_all = true;
  for (const Dim& size : sizes) {
    size.mapped([&](const Dim& symbol) {
      has_all = has_all && list.find(symbol);
      return symbol;
    });
  }
  return has_all ? &add_kernel(before, "Sizes", sources, list) : nullptr;
}

void detach_sizes(Lowering& lowering) {
  lowering.for_each_plain_node([](Node& node) {
    const Edge& edge = node.output();
    if (node.outputs().size() > 1 || !edge.elements ||
        !std::ranges::all_of(*edge.elements, &Dim::is_known))
      return;
    replace_node(node, add_kernel(node, "Sizes", {}, SizeList{edge.type, *edge.elements}));
  });
}

}  // namespace onnxkit
