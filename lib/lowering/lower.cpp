#include "lowering/lower.hpp"

#include "graph/edit.hpp"
#include "lowering/lowering.hpp"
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
    // While its Softmax and products are still plain nodes.
    fuse_attention,
    // Before the layout is chosen, since some of its results are convolutions.
    decompose_operators,
    move_channels_last,
    // The three above leave Transposes that undo one another.
    cancel_transposes,
    // What is left of them reads straight through reshapes and cuts.
    collapse_transposes,
    // These take in the additions and activations that follow them...
    lower_convolutions,
    lower_pooling,
    lower_group_norms,
    lower_products,
    lower_recurrent_layers,
    lower_normalisations,
    lower_reductions,
    // ...so formulas get only what no layer has taken.
    fuse_elementwise,
    // Late, because no other pass knows such a view as a Transpose.
    drop_idle_transposes,
    explain_slow_nodes,
};

}  // namespace

void lower(Graph& top, const LoweringOptions& options, ThreadPool& pool) {
  Lowering lowering(top, options);
  for (const auto pass : kPasses) pass(lowering);
  remove_dead_code(top);
  lowering.finish(pool);
}

}  // namespace onnxkit
