#include "lowering/lowering.hpp"

#include "graph/edit.hpp"
#include "kernels/thread_pool.hpp"
#include "passes/infer.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {

void Lowering::for_each_node(FunctionRef<void(Node&)> visit) {
  for_each_graph(top, [&](Graph& graph) {
    std::vector<const Edge*> results;
    for (const Node& node : graph.nodes()) results.push_back(&node.output());
    for (const Edge* result : results) {
      if (result->producer != nullptr) visit(*result->producer);
    }
  });
}

std::shared_ptr<const Panels> Lowering::panels(const Weight& weight, ColumnAxis axis) {
  auto& packed = panels_[{weight.identity(), axis}];
  if (packed == nullptr) packed = later([=] { return panels_of(weight, axis); });
  return packed;
}

void Lowering::finish(ThreadPool& pool) {
  pool.run(std::ssize(jobs_), [&](int64_t i) { jobs_[i](); });
  jobs_.clear();
  panels_.clear();
}

Edge& add_kernel(const Node& before, std::string op, const std::vector<Edge*>& inputs,
                 Operator implementation) {
  Node& node = before.graph().add_node(std::move(op), before.opset, inputs, &before);
  implementation.inputs = {0, kMany};
  node.implementation = std::make_shared<const Operator>(std::move(implementation));
  Edge& result = node.add_output(before.output().name);
  infer_node(node);
  return result;
}

void lower(Graph& graph, bool runs_repeatedly, ThreadPool& pool) {
  Lowering lowering(graph, runs_repeatedly);
  detach_sizes(lowering);
  fuse_attention(lowering);
  respell(lowering);
  move_channels_last(lowering);
  remove_dead_code(graph);
  apply_rules(graph, chain_rules());
  merge_duplicates(graph);
  collapse_rearrangements(lowering);
  lower_images(lowering);
  lower_products(lowering);
  lower_recurrences(lowering);
  lower_rows(lowering);
  fuse_formulas(lowering);
  drop_idle_transposes(lowering);
  remove_dead_code(graph);
  lowering.finish(pool);
}

}  // namespace onnxkit
