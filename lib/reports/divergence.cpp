#include "reports/divergence.hpp"

#include "core/progress.hpp"
#include "core/text.hpp"
#include "graph/edit.hpp"
#include "reports/agreement.hpp"
#include "reports/culprits.hpp"
#include "reports/json.hpp"
#include "reports/pairing.hpp"
#include "reports/wording.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit {
namespace {

using Values = std::vector<NamedValue>;

Counterparts by_name(const Graph& a, const Graph& b) {
  std::set<std::string> known;
  for (const Node& node : a.nodes()) {
    for (const Edge* edge : node.outputs()) known.insert(edge->name);
  }
  Counterparts matches;
  for (const Node& node : b.nodes()) {
    for (const Edge* edge : node.outputs()) {
      if (known.contains(edge->name)) matches[edge->name] = edge->name;
    }
  }
  return matches;
}

Counterparts by_place(const Graph& b, const Pairing& pairing) {
  Counterparts matches;
  for (const Node& node : b.nodes()) {
    const Node* twin = pairing.twin(node);
    if (twin == nullptr) continue;
    for (const Edge* edge : node.outputs()) {
      if (pairing.twin(*edge) != nullptr) matches[edge->name] = pairing.twin(*edge)->name;
    }
    // A node whose operator has changed has no twin, but its readers do.
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) != nullptr && node.input(i)->producer != nullptr &&
          twin->input(i) != nullptr)
        matches.emplace(node.input(i)->name, twin->input(i)->name);
    }
  }
  return matches;
}

/// A rewrite keeps the name of each tensor that it keeps, while its nodes may no longer do the
/// same; so names come first if many are shared.
Counterparts counterparts(const Graph& a, const Graph& b, const Pairing& pairing) {
  Counterparts matches = by_place(b, pairing);
  if (Counterparts named = by_name(a, b);
      a.nodes().size() != b.nodes().size() && 2 * named.size() > matches.size())
    matches = std::move(named);
  for (const Edge* input : b.inputs) {
    if (const Edge* twin = pairing.twin(*input)) matches[input->name] = twin->name;
  }
  for (size_t i = 0; i < std::min(a.outputs.size(), b.outputs.size()); ++i) {
    const auto named = std::ranges::find(b.outputs, a.outputs[i].name, &Output::name);
    const Edge* result = b.results()[named != b.outputs.end() ? named - b.outputs.begin() : i];
    matches[result->name] = a.results()[i]->name;
  }
  match_across_conversions(a, b, matches);
  return matches;
}

/// One of the two models, ready to run with the kernels that were chosen.
class Contender {
 public:
  Contender(const Module& module, const std::optional<Execution>& execution, Engine engine)
      : module_(module), engine_(engine) {
    if (execution) executor_.emplace(module.clone(), *execution);
  }

  Values run(Values inputs) {
    if (!executor_) return run_as_written(module_, inputs, engine_, {.same_noise = true});
    std::erase_if(inputs, [&](const NamedValue& input) {
      return std::ranges::count(module_.graph->inputs, input.name, &Edge::name) == 0;
    });
    State state = executor_->new_state();
    state.run_state.same_noise = true;
    Values outputs;
    executor_->run(state, inputs, outputs);
    return outputs;
  }

  Probe probe(const Values& inputs) const { return {module_, inputs, engine_}; }

 private:
  const Module& module_;
  Engine engine_;
  std::optional<Executor> executor_;
};

/// Both models' runs on one sample.
struct Round {
  std::string label;
  Values inputs_of_a{}, inputs_of_b{}, expected{}, actual{};
  bool is_seeded = false;
  bool agrees = true;
  std::string verdicts{};
  double error = 0;
};

class Comparison {
 public:
  Comparison(const Module& a, const Module& b, const Trial& trial)
      : graph_a_(*a.graph),
        graph_b_(*b.graph),
        trial_(trial),
        pool_(trial.execution ? trial.execution->threads : available_cores()),
        a_(a, trial.execution, engine()),
        b_(b, trial.execution, engine()) {}

  Round run(const Sample& sample) {
    Round round{.label = sample.label};
    run_first(sample.read(), round);
    round.inputs_of_b = round.inputs_of_a;
    for (NamedValue& input : round.inputs_of_b) {
      const auto mine = std::ranges::find(graph_a_.inputs, input.name, &Edge::name);
      if (mine != graph_a_.inputs.end() && pairing_.twin(**mine) != nullptr)
        input.name = pairing_.twin(**mine)->name;
    }
    round.actual = in_order_of(round.expected, b_.run(round.inputs_of_b));
    judge(round);
    return round;
  }

  Blame blame_for(const Round& round) const {
    return blame(a_.probe(round.inputs_of_a), b_.probe(round.inputs_of_b),
                 counterparts(graph_a_, graph_b_, pairing_), trial_.tolerances);
  }

 private:
  Engine engine() {
    return {trial_.execution ? trial_.execution->engine : Engine::Fastest, &pool_};
  }

  /// Tries the choices of open sizes until the first model takes one.
  void run_first(const Values& given, Round& round) {
    std::optional<Error> first_error;
    for (const Sizes& sizes : sample_sizes(graph_a_, given)) {
      try {
        round.inputs_of_a = sample_inputs(graph_a_, given, sizes);
        round.expected = a_.run(round.inputs_of_a);
        round.is_seeded = round.inputs_of_a.size() > given.size();
        return;
      } catch (const Error& error) {
        if (!first_error) first_error = error;
      }
    }
    throw Error(*first_error);
  }

  void judge(Round& round) const {
    round.agrees = graph_a_.outputs.size() == graph_b_.outputs.size();
    for (size_t i = 0; i < round.actual.size(); ++i) {
      const auto& [name, expected] = round.expected[i];
      const auto why =
          difference(round.actual[i].value, expected, tolerance_for(expected, trial_.tolerances));
      round.verdicts += str("Output {} {}\n", quote(name), why ? "differs: " + *why : "agrees.");
      round.agrees = round.agrees && !why;
    }
    Agreement agreement;
    agreement.add(round.actual, round.expected, round.label);
    round.error = agreement.error();
  }

  const Graph& graph_a_;
  const Graph& graph_b_;
  const Trial& trial_;
  Pairing pairing_{graph_a_, graph_b_};
  ThreadPool pool_;
  Contender a_, b_;
};

/// An error in reading a sample names its file already.
Round run_naming_file(Comparison& comparison, const Sample& sample) {
  try {
    return comparison.run(sample);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(sample.label) != std::string_view::npos) throw;
    throw Error(str("{}: {}", sample.label, error.what()), error.hint(), error.kind());
  }
}

}  // namespace

bool compare_runs(Module a, Module b, const Trial& trial, std::string& text, Json& fields,
                  Marks* marks) {
  remove_dead_code(*a.graph);
  remove_dead_code(*b.graph);
  Comparison comparison(a, b, trial);
  const int64_t samples = std::ssize(trial.samples);
  Agreement agreement;
  std::optional<Round> worst;
  int64_t agreeing = 0;
  bool is_seeded = false;
  for (Progress progress("comparing", samples); const Sample& sample : trial.samples) {
    Round round = samples > 1 ? run_naming_file(comparison, sample) : comparison.run(sample);
    agreement.add(round.actual, round.expected, round.label);
    agreeing += round.agrees ? 1 : 0;
    is_seeded = is_seeded || round.is_seeded;
    if (!worst || std::pair(!round.agrees, round.error) > std::pair(!worst->agrees, worst->error))
      worst = std::move(round);
    progress.advance(1);
  }
  fields.update({{"samples", samples}, {"seeded", is_seeded}, {"worst_sample", worst->label}});
  const std::string table = describe_agreement(agreement, fields);
  if (samples > 1) {
    text +=
        str("The outputs agree on {} of {}.\n{}\nThe largest error is on {}.\n{}",
            with_commas(agreeing), plural(samples, "sample"), table, worst->label, worst->verdicts);
  } else {
    text += worst->verdicts + (worst->agrees ? "" : table + "\n");
  }
  const Blame found = worst->agrees && marks == nullptr ? Blame{} : comparison.blame_for(*worst);
  text += describe_blame(worst->agrees ? Blame{} : found, fields);
  for (const auto& [node, own_error, error] :
       marks != nullptr ? found.pieces : std::vector<Blame::Measured>()) {
    Mark& mark = (*marks)[label_of(*node)];
    mark.own_error = std::max(mark.own_error.value_or(0), own_error);
    mark.error = std::max(mark.error.value_or(0), error);
  }
  if (is_seeded) text += "Seeded values stood in for inputs; real ones may give other results.\n";
  return worst->agrees;
}

}  // namespace onnxkit
