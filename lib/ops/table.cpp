#include "ops/table.hpp"

#include "graph/module.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

struct Family {
  std::string_view name;
  Operators (*operators)();
};

constexpr auto kFamilies = std::to_array<Family>({
    {"activation", activation_operators},
    {"arithmetic", arithmetic_operators},
    {"arithmetic", math_operators},
    {"attention", attention_operators},
    {"attention", linear_attention_operators},
    {"constant", constant_operators},
    {"control flow", control_flow_operators},
    {"conversion", conversion_operators},
    {"conversion", image_operators},
    {"convolution", convolution_operators},
    {"detection", detection_operators},
    {"indexing", gather_operators},
    {"indexing", scatter_operators},
    {"indexing", selection_operators},
    {"layout", layout_operators},
    {"layout", padding_operators},
    {"layout", rearranging_operators},
    {"layout", slicing_operators},
    {"logic", logic_operators},
    {"machine learning", feature_operators},
    {"machine learning", linear_model_operators},
    {"machine learning", tree_operators},
    {"matrix", einsum_operators},
    {"matrix", matrix_operators},
    {"normalisation", normalisation_operators},
    {"normalisation", statistics_operators},
    {"pooling", pooling_operators},
    {"quantisation", gguf_operators},
    {"quantisation", packing_operators},
    {"quantisation", quantisation_operators},
    {"random", random_operators},
    {"recurrent", recurrent_operators},
    {"reduction", reduction_operators},
    {"resampling", resize_operators},
    {"resampling", sampling_operators},
    {"sequence", sequence_operators},
    {"shape", shape_operators},
    {"signal", signal_operators},
    {"string", string_operators},
    {"training", training_operators},
});

Operators gather_families() {
  Operators table;
  for (const Family& family : kFamilies) {
    for (Operator& op : family.operators()) {
      op.family = family.name;
      table.push_back(std::move(op));
    }
  }
  std::ranges::sort(table, {}, &Operator::name);
  return table;
}

}  // namespace

const Operators& all_operators() {
  static const Operators table = gather_families();
  return table;
}

const Operator* find_operator(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_operators(), name, {}, &Operator::name);
  return found != all_operators().end() && found->name == name ? &*found : nullptr;
}

const Operator* find_operator(const Node& node) {
  if (node.kernel) return node.kernel.get();
  const Operator* op = find_operator(node.op);
  const bool known = op != nullptr && node.opset >= op->since &&
                     node.opset <= last_tried_opset(domain_of(node.op));
  return known ? op : nullptr;
}

std::string kernel_name(const Node& node) {
  return node.kernel ? node.kernel->kernel_name : "plain";
}

}  // namespace onnxkit
