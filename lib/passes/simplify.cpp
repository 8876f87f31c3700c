#include "passes/simplify.hpp"

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "passes/fold.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

struct Pass {
  std::string_view name;
  std::function<int64_t(Module&)> run;
};

std::vector<Pass> passes_for(Simplification::Purpose purpose) {
  const bool running = purpose == Simplification::Running;
  const auto sweep = [](const Rules& rules, std::optional<int64_t> opset = {}) {
    return [&rules, opset](Module& module) { return apply_rules(*module.graph, rules, opset); };
  };
  return {
      {"dead-code", [](Module& module) { return remove_dead_code(*module.graph); }},
      {"constants",
       [=](Module& module) {
         return fold_constants(module, running ? Growth::Allowed : Growth::Never);
       }},
      {"branches", [](Module& module) { return take_constant_branches(*module.graph); }},
      {"no-ops",
       [](Module& module) {
         return drop_zero_states(*module.graph) + apply_rules(*module.graph, no_op_rules());
       }},
      {"shapes", [](Module& module) { return fold_shape_arithmetic(*module.graph); }},
      {"chains", sweep(chain_rules())},
      {"layers", sweep(layer_rules())},
      {"duplicates", [](Module& module) { return merge_duplicates(*module.graph); }},
      {"compounds", sweep(compound_rules(), running ? newest_opset("") : std::nullopt)},
  };
}

void remove_skipped(std::vector<Pass>& passes, const Strings& skip) {
  Strings names;
  for (const Pass& pass : passes) names.emplace_back(pass.name);
  for (const std::string& name : skip) {
    if (std::ranges::count(names, name) == 0)
      throw Error(str("there is no pass {}", quote(name)), "the passes are " + join(names, ", "));
    std::erase_if(passes, [&](const Pass& pass) { return pass.name == name; });
  }
}

bool contradicts(const Type& declared, const Type& inferred) {
  if (!declared.is_tensor() || !declared.shape || !inferred.shape) return false;
  return !std::ranges::equal(*declared.shape, *inferred.shape,
                             [](const Dim& a, const Dim& b) { return a == -1 || !differ(a, b); });
}

/// The inferred type, with the file's names for its sizes where it has some.
Type merged(const Type& declared, const Type& inferred, const Graph& top) {
  if (inferred.dtype == DType::Undefined || !inferred.is_tensor() || !declared.is_tensor())
    return declared;
  if (!inferred.shape) return {inferred.dtype, declared.shape};
  Type type = inferred;
  const bool keeps_names = declared.shape && !contradicts(declared, inferred);
  for (size_t axis = 0; axis < type.shape->size(); ++axis) {
    Dim& size = (*type.shape)[axis];
    if (size.is_number()) continue;
    // A name that was made up for an input's size means nothing to other readers.
    for (const Edge* input : top.inputs) {
      for (int64_t i = 0; input->declared && input->declared->type.shape && i < rank_of(*input);
           ++i) {
        const Dim& spelled = input->declared->type.shape->at(i);
        if ((*input->type.shape)[i] == size)
          size = spelled.name().value_or("?") == "?" ? Dim::unknown() : spelled;
      }
    }
    if (keeps_names && (*declared.shape)[axis].name()) size = (*declared.shape)[axis];
  }
  return type;
}

}  // namespace

Simplified simplify(Module& module, const Simplification& options) {
  // Each round shortens some chain, and real models need a handful.
  constexpr int kMaxRounds = 32;
  std::vector<Pass> passes = passes_for(options.purpose);
  remove_skipped(passes, options.skip);
  Simplified result;
  for (const Pass& pass : passes) result.changes.emplace_back(pass.name, 0);
  const auto refresh = [&] {
    const Inferred inferred = infer(
        module, options.purpose == Simplification::File ? Assume::IfHarmless : Assume::Always);
    inferred.require_valid();
    for (const Dim& size : inferred.assumed_nonzero) {
      if (std::ranges::count(result.assumed_nonzero, size) == 0)
        result.assumed_nonzero.push_back(size);
    }
  };
  refresh();
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = false;
    for (size_t i = 0; i < passes.size(); ++i) {
      const int64_t count = passes[i].run(module);
      if (count == 0) continue;
      result.changes[i].second += count;
      report(Severity::Detail,
             str("round {}, {}: {}", round + 1, passes[i].name, plural(count, "change")));
      changed = true;
      if (options.after_pass) options.after_pass(passes[i].name);
      // A spliced branch has not been checked, and the other passes rely on valid nodes.
      if (passes[i].name == "branches") refresh();
    }
    if (changed) refresh();
  }
  std::erase_if(result.changes, [](const auto& change) { return change.second == 0; });
  return result;
}

Strings stale_shapes(Graph& graph) {
  Strings stale;
  const auto check = [&](const std::string& name, const Type& declared, const Type& inferred) {
    if (contradicts(declared, inferred))
      stale.push_back(str("{} is {}, not {}", quote(name), inferred, declared));
  };
  for (const Edge& edge : graph.edges()) {
    if (edge.producer != nullptr && edge.declared) check(edge.name, edge.declared->type, edge.type);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    check(graph.outputs[i].name, graph.outputs[i].declared.type, graph.results()[i]->type);
  return stale;
}

void declare_shapes(Graph& graph) {
  for_each_graph(graph, [&](Graph& inner) {
    for (Edge& edge : inner.edges()) {
      if (edge.is_initializer()) edge.declared.reset();
      if (edge.producer == nullptr || edge.type.dtype == DType::Undefined) continue;
      const Extras extras = edge.declared ? edge.declared->extras : "";
      edge.declared = {merged(edge.type.is_tensor() ? Type{} : edge.type, edge.type, graph),
                       extras};
    }
    for (size_t i = 0; i < inner.outputs.size(); ++i) {
      Edge& edge = *inner.results()[i];
      Type& declared = inner.outputs[i].declared.type;

      declared = merged(declared, edge.type, graph);
      if (edge.producer != nullptr && edge.graph == &inner) edge.declared.reset();
    }
  });
}

}  // namespace onnxkit
