#include "passes/simplify.hpp"

#include "core/progress.hpp"
#include "core/text.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "graph/weights.hpp"
#include "passes/definitions/define.hpp"
#include "passes/fold.hpp"
#include "passes/functions.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

struct Pass {
  std::string_view name;
  std::function<int64_t(Module&)> run;
};

std::vector<Pass> passes_for(const Module& start, const Simplification& options) {
  const bool running = options.purpose == Simplification::Running;
  Growth growth = running ? Growth::Allowed : Growth::Never;
  if (running && options.keeps_weights_quantised) growth = Growth::UnlessQuantised;
  // A few small masks are worth their bytes, but a file grows by under 1%.
  const int64_t bytes = growth == Growth::Never ? weight_bytes(start) : 0;
  const auto fold = [=](Module& module) {
    const int64_t grown = bytes > 0 ? std::max<int64_t>(weight_bytes(module) - bytes, 0) : 0;
    return fold_constants(module, growth, std::max<int64_t>(bytes / 128 - grown, 0));
  };
  const auto sweep = [](const Rules& rules, std::optional<int64_t> opset = {}) {
    return [&rules, opset](Module& module) { return apply_rules(*module.graph, rules, opset); };
  };
  return {
      {"dead-code", [](Module& module) { return remove_dead_code(*module.graph); }},
      {"constants", fold},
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

/// Rewrites and kernels take a Gemm for a product of matrices, which it need not be from opset 29
/// on.
void spell_out_general_products(Module& module, Assume assume) {
  std::vector<Node*> nodes;
  for_each_graph(*module.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (node.op == "Gemm" && node.opset >= 29 && node.input(0) != nullptr &&
          rank_of(*node.input(0)) != 2)
        nodes.push_back(&node);
    }
  });
  for (Node* node : nodes) {
    if (const auto function = define(*node, node->opset).function)
      inline_call(module, *node, *function);
  }
  if (!nodes.empty()) infer_with_guards(module, assume);
}

Changes run_to_fixed_point(Module& module, const Simplification& options) {
  // Each round shortens some chain, and real models need a handful.
  constexpr int kMaxRounds = 32;
  std::vector<Pass> passes = passes_for(module, options);
  remove_skipped(passes, options.skip);
  const Assume assume =
      options.purpose == Simplification::File ? Assume::IfHarmless : Assume::Always;
  Changes changes;
  for (const Pass& pass : passes) changes.emplace_back(pass.name, 0);
  // A node that never runs must not leave a guard.
  if (!passes.empty() && passes[0].name == "dead-code") changes[0].second = passes[0].run(module);
  infer_with_guards(module, assume);
  constexpr int64_t kUsualRounds = 4;
  std::optional<Progress> progress;
  if (options.purpose == Simplification::File)
    progress.emplace("simplifying", kUsualRounds * std::ssize(passes));
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = false;
    spell_out_general_products(module, assume);
    for (size_t i = 0; i < passes.size(); ++i) {
      const int64_t count = passes[i].run(module);
      if (progress) progress->advance(1);
      if (count == 0) continue;
      changes[i].second += count;
      report(Severity::Detail,
             str("round {}, {}: {}", round + 1, passes[i].name, plural(count, "change")));
      changed = true;
      if (options.after_pass) options.after_pass(passes[i].name);
      // A spliced branch has not been checked, and the other passes rely on valid nodes.
      if (passes[i].name == "branches") infer_with_guards(module, assume);
    }
    if (changed) infer_with_guards(module, assume);
  }
  std::erase_if(changes, [](const auto& change) { return change.second == 0; });
  return changes;
}

/// Leaves only the guards that no node checks any more.
void drop_checked_guards(Module& module, const Simplification& options) {
  const auto identity = [&](const Guard& guard) {
    return std::pair(guard.condition.key(), options.keeps_origins ? guard.node : "");
  };
  Inferred inferred = infer(module, Assume::IfHarmless);
  for_each_graph(*module.graph, [&](Graph& graph) {
    std::set<std::pair<std::string, std::string>> checked;
    for (const Guard& guard : inferred.guards[&graph].checked) checked.insert(identity(guard));
    for (const Guard& guard : std::exchange(graph.guards, {})) {
      if (!checked.contains(identity(guard))) graph.guards.add(guard);
    }
  });
}

void guard_shared_name(Graph& top, const std::string& name, const std::vector<InputAxis>& places) {
  const auto size_at = [&](InputAxis place) { return Dim::named(axis_symbol(top, place)); };
  for (const InputAxis place : std::span(places).subspan(1)) {
    top.guards.add({{Condition::Equal, size_at(places[0]), size_at(place)},
                    str("the shared name {}", quote(name))});
  }
}

}  // namespace

Inferred infer_with_guards(Module& module, Assume assume) {
  Inferred inferred = infer(module, assume);
  inferred.require_valid();
  for_each_graph(*module.graph, [&](Graph& graph) {
    graph.guards.add(inferred.guards[&graph].checked);
    graph.guards.add(inferred.guards[&graph].granted);
  });
  return inferred;
}

Changes simplify(Module& module, const Simplification& options) {
  if (options.purpose == Simplification::Running) return run_to_fixed_point(module, options);
  Graph& top = *module.graph;
  auto shared = axes_by_name(top);
  std::erase_if(shared, [](const auto& entry) { return entry.second.size() < 2; });
  for (const auto& [name, places] : shared) {
    if (options.trusts_names) {
      guard_shared_name(top, name, places);
    } else {
      name_apart(top, places);
    }
  }
  const Changes changes = run_to_fixed_point(module, options);
  drop_checked_guards(module, options);
  pin_guards_to_axes(top);
  if (shared.empty() || options.trusts_names) return changes;
  for (const auto& [name, places] : shared) {
    for (const auto [input, axis] : places)
      top.inputs[input]->type.shape->at(axis) = Dim::named(name);
  }
  infer(module, Assume::IfHarmless);
  return changes;
}

}  // namespace onnxkit
