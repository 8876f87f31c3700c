#include "runtime/program.hpp"

#include "graph/edit.hpp"
#include "kernels/thread_pool.hpp"
#include "lowering/lowering.hpp"
#include "passes/simplify.hpp"

namespace onnxkit {
namespace {

/// Fetches or computes each remaining weight once, where it would otherwise be at each use.
void load_weights(Graph& top, ThreadPool& pool) {
  std::vector<Edge*> weights;
  for_each_graph(top, [&](Graph& graph) {
    for (Edge& edge : graph.edges()) {
      if (edge.is_initializer()) weights.push_back(&edge);
    }
  });
  pool.run(std::ssize(weights),
           [&](int64_t i) { weights[i]->constant = weights[i]->constant->load(); });
}

}  // namespace

Program::Program(Module module, Engine engine, bool runs_repeatedly) : module_(std::move(module)) {
  remove_dead_code(*module_.graph);
  if (engine.kind != Engine::Plain)
    assumed_nonzero_ = simplify(module_, {Simplification::Running}).assumed_nonzero;
  if (engine.kind == Engine::Fastest) lower(*module_.graph, runs_repeatedly, engine.pool());
  load_weights(*module_.graph, engine.pool());
}

bool Program::holds_for(std::span<const Value> inputs) const {
  Sizes sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = graph().inputs[i]->type;
    for (size_t axis = 0; type.is_tensor() && type.shape && axis < type.shape->size(); ++axis) {
      const auto name = (*type.shape)[axis].name();
      const int64_t size = inputs[i].tensor().shape().at(axis);
      if (name && sizes.emplace(*name, size).first->second != size) return false;
    }
  }
  try {
    return std::ranges::none_of(assumed_nonzero_,
                                [&](const Dim& size) { return size.substituted(sizes) == 0; });
  } catch (const Error&) {
    // The model as written will say which node cannot take these sizes.
    return false;
  }
}

}  // namespace onnxkit
