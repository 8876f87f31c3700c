#include "reports/divergence.hpp"

#include "core/text.hpp"
#include "kernels/thread_pool.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

struct Difference {
  std::string node, op, tensor, why;
  std::optional<Deviation> deviation;
};

std::optional<Difference> compare(const Value& actual, const Value& expected,
                                  const Tolerances& tolerances) {
  const auto why = difference(actual, expected, tolerance_for(expected, tolerances));
  if (!why) return std::nullopt;
  Difference found{.why = *why};
  if (are_comparable(actual, expected)) found.deviation.emplace(actual.tensor(), expected.tensor());
  return found;
}

/// For each tensor of b, its name in a. A rewrite keeps the name of each tensor that it keeps,
/// while its nodes may no longer do the same; so names come first if most of them are shared.
std::map<std::string, std::string> counterparts(const Graph& a, const Graph& b,
                                                const Pairing& pairing) {
  std::set<std::string> known;
  for (const Edge& edge : a.edges()) known.insert(edge.name);
  std::map<std::string, std::string> by_name;
  std::map<std::string, std::string> by_place;
  for (const Node& node : b.nodes()) {
    for (const Edge* edge : node.outputs()) {
      if (known.contains(edge->name)) by_name[edge->name] = edge->name;
      if (pairing.twin(*edge) != nullptr) by_place[edge->name] = pairing.twin(*edge)->name;
    }
  }
  return 2 * by_name.size() > b.nodes().size() && a.nodes().size() != b.nodes().size() ? by_name
                                                                                       : by_place;
}

std::string growth_of(const std::vector<Difference>& differences) {
  constexpr size_t kMostRows = 12;
  Table table("llrrr", {"Tensor", "Operator", "Max error", "Of its range", "Cosine"});
  const size_t rows = std::min(differences.size(), kMostRows);
  for (size_t i = 0; i < rows; ++i) {
    const Difference& d = differences[rows > 1 ? i * (differences.size() - 1) / (rows - 1) : 0];
    if (!d.deviation) table.add({d.tensor, d.op, d.why});
    if (d.deviation)
      table.add({d.tensor, d.op, str("{:.3g}", d.deviation->max_abs),
                 str("{:.2g}%", 100 * d.deviation->relative()),
                 str("{:.6f}", d.deviation->cosine)});
  }
  return table.text("  ");
}

/// Tries the choices of sizes until `run` takes one.
std::vector<NamedValue> first_runnable(const Graph& graph, std::span<const NamedValue> given,
                                       FunctionRef<void(std::span<const NamedValue>)> run) {
  std::optional<Error> first_error;
  for (const Sizes& sizes : sample_sizes(graph, given)) {
    try {
      std::vector<NamedValue> inputs = sample_inputs(graph, given, sizes);
      run(inputs);
      return inputs;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  throw Error(*first_error);
}

}  // namespace

bool compare_runs(const Module& a, const Module& b, const Pairing& pairing,
                  const DiffOptions& options, std::string& text, Json& fields) {
  ThreadPool pool(available_cores());
  const Engine engine{Engine::Fastest, &pool};
  std::map<std::string, Value> seen;
  std::vector<NamedValue> expected;
  const auto keep = [&](const Node& node, std::span<const Value>, std::span<const Value> outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) seen[node.output(i).name] = outputs[i];
  };
  std::vector<NamedValue> inputs =
      first_runnable(*a.graph, options.inputs, [&](std::span<const NamedValue> candidate) {
        expected = run_as_written(a, candidate, engine, {.same_noise = true, .observe = keep});
      });
  for (NamedValue& input : inputs) {
    const auto mine = std::ranges::find(a.graph->inputs, input.name, &Edge::name);
    if (mine != a.graph->inputs.end() && pairing.twin(**mine) != nullptr)
      input.name = pairing.twin(**mine)->name;
  }
  auto names = counterparts(*a.graph, *b.graph, pairing);
  std::vector<Difference> differences;
  const auto compare_inner = [&](const Node& node, std::span<const Value>,
                                 std::span<const Value> outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = node.output(i).name;
      if (name.empty() || !names.contains(name) || !seen.contains(names[name])) continue;
      if (auto found = compare(outputs[i], seen[names[name]], options.tolerances)) {
        differences.push_back({.node = label_of(node),
                               .op = node.op,
                               .tensor = name,
                               .why = found->why,
                               .deviation = found->deviation});
      }
    }
  };
  const std::vector<NamedValue> actual =
      run_as_written(b, inputs, engine, {.same_noise = true, .observe = compare_inner});
  bool same = actual.size() == expected.size();
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const auto named = std::ranges::find(actual, expected[i].name, &NamedValue::name);
    const auto found = compare((named != actual.end() ? *named : actual[i]).value,
                               expected[i].value, options.tolerances);
    text += str("Output {} {}\n", quote(expected[i].name),
                found ? "differs: " + found->why : "agrees.");
    same = same && !found;
  }
  Json first;
  if (!same && !differences.empty()) {
    const Difference& d = differences.front();
    text += str("The first tensor to diverge is {}, from node {} ({}).\n{}", quote(d.tensor),
                quote(d.node), printable(d.op), growth_of(differences));
    first = {{"node", d.node},
             {"tensor", d.tensor},
             {"max_abs", d.deviation ? Json(d.deviation->max_abs) : Json()}};
  }
  fields["first_divergence"] = first;
  return same;
}

}  // namespace onnxkit
