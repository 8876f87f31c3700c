#include "passes/fixed_sizes.hpp"

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "passes/infer.hpp"

namespace onnxkit {
namespace {

/// The one value of `name` that makes `gap` zero whatever the other sizes, if `gap` is linear in
/// it.
std::optional<int64_t> root_of(const Dim& gap, const std::string& name) {
  try {
    const Dim start = gap.substituted({{name, 0}});
    const Dim slope = gap.substituted({{name, 1}}) - start;
    if (start + slope * Dim::named(name) != gap) return std::nullopt;
    const Dim root = floor_div(-start, slope);
    const bool solves = root.is_number() && root.number() > 0 && start + slope * root == 0;
    return solves ? std::optional(root.number()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<FixedSize> sizes_fixed_inside(const Module& module) {
  std::vector<FixedSize> found;
  if (axes_by_name(*module.graph).empty()) return found;
  Module copy = module.clone();
  remove_dead_code(*copy.graph);
  Inferred inferred = infer(copy);
  std::set<std::string> seen;
  for (const auto& [condition, node] : inferred.guards[copy.graph.get()].checked) {
    if (condition.relation != Condition::Equal) continue;
    for (const std::string& name : condition.names()) {
      const auto value = root_of(condition.left - condition.right, name);
      if (value && seen.insert(name).second) found.push_back({name, *value, node});
    }
  }
  return found;
}

std::string to_string(const FixedSize& size) {
  return str("the size {} is declared open, but {} fixes it at {}", quote(size.name), size.node,
             size.value);
}

}  // namespace onnxkit
