// Following NaN and infinity back from an output to where they arise.
#include <unordered_map>

#include "core/text.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"
#include "verify/run_as_written.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

/// A tensor that is not finite throughout, and the nodes that led to it.
struct Trail {
  std::string node, op, tensor;
  int64_t nans = 0, infinities = 0, size = 0;
  /// What the node was given; filled in only where the trail starts.
  Strings inputs{};
  std::shared_ptr<const Trail> before{};

  std::string counts() const {
    Strings parts;
    if (nans > 0) parts.push_back(with_commas(nans) + " NaN");
    if (infinities > 0) parts.push_back(with_commas(infinities) + " infinite");
    return str("{} of {}", join(parts, " and "), with_commas(size));
  }
};

std::optional<Trail> non_finite_part(const std::string& name, const Value& value) {
  if (!value.is_tensor() || !is_float(value.tensor().dtype())) return std::nullopt;
  const Statistics s(value.tensor());
  if (s.nans + s.infinities == 0) return std::nullopt;
  return Trail{
      .tensor = name, .nans = s.nans, .infinities = s.infinities, .size = value.tensor().size()};
}

class Tracker {
 public:
  std::unordered_map<std::string, std::shared_ptr<const Trail>> trails;

  void observe(const Node& node, std::span<const Value> inputs, std::span<const Value> outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      auto trail = non_finite_part(node.output(i).name, outputs[i]);
      if (!trail) {
        trails.erase(node.output(i).name);
        continue;
      }
      trail->node = label_of(node);
      trail->op = node.op;
      trail->before = cause(node, inputs, trail->nans > 0);
      if (trail->before == nullptr) trail->inputs = describe_inputs(node, inputs);
      trails[trail->tensor] = std::make_shared<const Trail>(*trail);
    }
  }

 private:
  /// An input with NaN, or else one with an infinity that was computed. An infinity from a constant
  /// is a mask's, and is the cause only of another infinity.
  std::shared_ptr<const Trail> cause(const Node& node, std::span<const Value> inputs, bool of_nan) {
    std::shared_ptr<const Trail> best;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.input(i) == nullptr) continue;
      const std::string& name = node.input(i)->name;
      if (node.input(i)->producer == nullptr) {
        if (const auto given = non_finite_part(name, inputs[i]))
          trails[name] = std::make_shared<const Trail>(*given);
      }
      const auto found = trails.find(name);
      if (found == trails.end()) continue;
      if (found->second->nans > 0) return found->second;
      if (best == nullptr && !(of_nan && is_mask(*found->second))) best = found->second;
    }
    return best;
  }

  static bool is_mask(const Trail& trail) {
    const Trail* start = &trail;
    while (start->before != nullptr) start = start->before.get();
    return start->op.empty() || start->op.starts_with("Constant");
  }

  static Strings describe_inputs(const Node& node, std::span<const Value> inputs) {
    Strings lines;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].is_tensor() || !has_statistics(inputs[i].tensor().dtype())) continue;
      const Statistics s(inputs[i].tensor());
      lines.push_back(str("{} is {}: finite from {:.4g} to {:.4g}, {} zero, {} infinite",
                          quote(node.input(i)->name), inputs[i].tensor(), s.min, s.max, s.zeros,
                          s.infinities));
    }
    return lines;
  }
};

std::string tell(const std::string& output, const Trail& end, Json& findings) {
  constexpr size_t kEndsShown = 6;
  std::vector<const Trail*> path;
  for (const Trail* step = &end; step != nullptr; step = step->before.get()) path.push_back(step);
  std::ranges::reverse(path);
  const Trail& start = *path.front();
  std::string text = str("output {} has {}\n", quote(output), end.counts());
  text += start.op.empty()
              ? str("  It is already in the input or weight {}.\n", quote(start.tensor))
              : str("  It arises in node {} ({}).\n", quote(start.node), printable(start.op));
  for (const std::string& line : start.inputs) text += str("    {}\n", line);
  Table table("lll", {"Tensor", "Operator", "Values"});
  Json names = Json::array();
  for (size_t i = 0; i < path.size(); ++i) {
    names.emplace_back(path[i]->tensor);
    if (i < kEndsShown || i + kEndsShown >= path.size()) {
      table.add({path[i]->tensor, path[i]->op, path[i]->counts()});
    } else if (i == kEndsShown) {
      table.add({str("... {} more", path.size() - 2 * kEndsShown)});
    }
  }
  findings.push_back({{"output", output},
                      {"node", start.op.empty() ? Json() : Json(start.node)},
                      {"tensor", start.tensor},
                      {"path", names}});
  return text + table.text("  ");
}

}  // namespace

Report trace_non_finite(const Module& module, std::span<const NamedValue> inputs,
                        const Execution& execution) {
  Tracker tracker;
  RunState state{
      .observe = [&](const Node& node, auto in, auto out) { tracker.observe(node, in, out); }};
  if (execution.time_limit > 0) state.set_time_limit(execution.time_limit);
  ThreadPool pool(execution.threads);
  std::string text;
  Json findings = Json::array();
  for (const auto& [name, value] :
       run_as_written(module, inputs, {execution.engine, &pool}, state)) {
    const auto trail = non_finite_part(name, value);
    if (trail)
      text +=
          tell(name, tracker.trails.contains(name) ? *tracker.trails.at(name) : *trail, findings);
  }
  return make_report(findings.empty() ? "No output has a NaN or an infinity.\n" : text,
                     {{"non_finite", findings}}, findings.empty());
}

}  // namespace onnxkit
