// Layers of which only the weights become codes, with a scale for each row.
#include "quantise/methods.hpp"
#include "quantise/rounding.hpp"

namespace onnxkit {

void quantise_table(Layer& layer) {
  layer.method = "int8 table";
  layer.rewrite = [table = round_channels(layer.weight.load(), 0)](Node& node) {
    const Match m(node);
    // Rows are picked first, so that no runtime widens the whole table.
    const auto picked = [&](const Tensor& all, std::string_view role) {
      return m.build("Gather", {m.constant(all, role), node.input(1)});
    };
    Edge* steps = m.build("Cast", {picked(table.codes, "table")},
                          {{"to", static_cast<int64_t>(DType::Float32)}});
    Edge* scales = picked(tensor_of({std::ssize(table.scales), 1}, table.scales), "scales");
    replace_node(node, *m.build("Mul", {steps, scales}));
  };
}

void quantise_recurrence(Layer& layer) {
  const auto rounded = [&](size_t input) {
    const Tensor stack = layer.node->input(input)->constant->load();
    const int64_t depth = stack.shape().back();
    return round_channels(stack.reshaped({stack.size() / depth, depth}), 0);
  };
  layer.method = "int8 in blocks";
  layer.rewrite = [matrices = std::array{rounded(1), rounded(2)}](Node& node) {
    const Match m(node);
    for (size_t input = 1; const auto& [codes, scales] : matrices) {
      // Each row is one block, which allows a runtime to round the activations.
      Edge* wide = m.build("DequantizeLinear",
                           {m.constant(codes, "weights"),
                            m.constant(tensor_of({std::ssize(scales), 1}, scales), "scales")},
                           {{"block_size", round_up(codes.shape()[1], kScaleBlock)}});
      Edge* shape = m.integers(node.input(input)->constant->shape(), "shape");
      node.set_input(input++, m.build("Reshape", {wide, shape}));
    }
  };
}

}  // namespace onnxkit
