#include "runtime/program.hpp"

#include "graph/edit.hpp"
#include "kernels/thread_pool.hpp"
#include "lowering/tie_embeddings.hpp"
#include "lowering/widen_halves.hpp"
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

/// Shape rules read INT32_MAX as "to the end", and let a size pass through a Cast to int32.
void guard_against_huge_sizes(Graph& top) {
  for (const auto& [name, places] : axes_by_name(top)) {
    top.guards.add({{Condition::AtMost, Dim::named(name), std::numeric_limits<std::int32_t>::max()},
                    "size arithmetic"});
  }
}

std::map<std::string, InputAxis> symbols_of(const Graph& top) {
  std::set<std::string> used;
  for (const auto& [name, places] : axes_by_name(top)) used.insert(name);
  for (const Graph* graph : all_graphs(top)) {
    for (const Guard& guard : graph->guards) used.merge(guard.condition.names());
  }
  std::map<std::string, InputAxis> symbols = axes_by_symbol(top);
  std::erase_if(symbols, [&](const auto& entry) { return !used.contains(entry.first); });
  return symbols;
}

}  // namespace

Program::Program(Module module, Engine engine, const LoweringOptions& options)
    : module_(std::move(module)) {
  Graph& top = *module_.graph;
  remove_dead_code(top);
  std::optional<Inferred> inferred;
  if (engine.kind != Engine::Plain) {
    if (engine.kind == Engine::Fastest) {
      tie_embeddings(top);
      widen_halves(module_);
      lower_quantised(module_, options, engine.pool());
    }
    simplify(module_, {.purpose = Simplification::Running});
    if (engine.kind == Engine::Fastest) lower(top, options, engine.pool());
    // The plan then rests on the rules of the very steps that run.
    inferred = infer_with_guards(module_);
    guard_against_huge_sizes(top);
  }
  load_weights(top, engine.pool());
  plan_ = Plan::of(top, inferred ? &*inferred : nullptr);
  symbols_ = symbols_of(top);
}

}  // namespace onnxkit
