#include "lowering/lower.hpp"

#include "graph/edit.hpp"
#include "lowering/quantised.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

void cancel_transposes(Lowering& lowering) {
  remove_dead_code(lowering.top);
  apply_rules(lowering.top, chain_rules());
  merge_duplicates(lowering.top);
}

constexpr std::array kPasses = {
    // First: a tensor that a Shape node reads has two readers, and so could not be fused.
    detach_sizes,
    // Each of these three reads its operands in place, from where the one before has left them.
    fuse_rotary,
    lower_caches,
    // While its Softmax and products are still plain nodes.
    fuse_attention,
    // The same, and it must not move into an attention.
    pick_rows_early,
    // Before the layout is chosen, since some of its results are convolutions.
    decompose_operators,
    move_channels_last,
    // The three above leave Transposes that undo one another.
    cancel_transposes,
    // What is left of them reads straight through reshapes and cuts.
    collapse_transposes,
    // These take in the additions and activations that follow them...
    lower_convolutions,
    fuse_bottlenecks,
    lower_pooling,
    lower_group_norms,
    lower_products,
    lower_recurrent_layers,
    lower_normalisations,
    lower_reductions,
    lower_positions,
    // ...so formulas get only what no layer has taken.
    fuse_elementwise,
    // These serve other types, and so can stand anywhere.
    lower_doubles,
    lower_integer_sums,
    load_tables,
    // Late, because no other pass knows such a view as a Transpose.
    drop_idle_transposes,
    explain_slow_nodes,
};

constexpr std::array kIntegerPasses = {
    // The others know only one spelling.
    read_quantisation,
    lower_integer_products,
    lower_block_recurrences,
    lower_block_products,
    // Before an Add or a Mul inside such a function becomes a step of its own.
    lower_tables,
    lower_integer_images,
    follow_integer_layers,
    // Each of those layers stands between Transposes.
    cancel_transposes,
    // They have taken in the conversions between them, and these are the rest.
    lower_row_quantisers,
    lower_quantisers,
    // For the layers that are left to the float kernels.
    keep_weights_narrow,
};

bool is_quantised(const Graph& top) {
  static const std::set<std::string_view> operators = {"QuantizeLinear", "DequantizeLinear",
                                                       "DynamicQuantizeLinear", "QLinearConv",
                                                       "QLinearMatMul"};
  bool found = false;
  for_each_node(top, [&](const Node& node) { found = found || operators.contains(node.op); });
  return found;
}

void run_passes(std::span<void (*const)(Lowering&)> list, Graph& top,
                const LoweringOptions& options, ThreadPool& pool) {
  Lowering lowering(top, options);
  for (const auto pass : list) pass(lowering);
  remove_dead_code(top);
  lowering.finish(pool);
}

}  // namespace

void lower_quantised(Module& module, const LoweringOptions& options, ThreadPool& pool) {
  if (!options.generating && !is_quantised(*module.graph)) return;
  simplify(module, {.purpose = Simplification::Running, .keeps_weights_quantised = true});
  run_passes(kIntegerPasses, *module.graph, options, pool);
}

void lower(Graph& top, const LoweringOptions& options, ThreadPool& pool) {
  run_passes(kPasses, top, options, pool);
}

}  // namespace onnxkit
