#include "quantise/trials.hpp"

#include <chrono>
#include <cmath>

#include "core/progress.hpp"
#include "core/text.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit {
namespace {

/// A decoder's sizes fit one another if its cache is empty.
Sizes with_empty_cache(const Graph& graph, Sizes sizes) {
  for (const Edge* input : graph.inputs) {
    if (rank_of(*input) < 3 || lower_case(input->name).find("past") == std::string::npos) continue;
    if (const auto length = input->type.shape->rbegin()[1].name()) sizes[*length] = 0;
  }
  return sizes;
}

}  // namespace

Trials::Trials(const Module& original, bool rounds_each_node, ThreadPool& pool)
    : rounds_each_node_(rounds_each_node), pool_(pool), original_(original.clone(), execution()) {}

std::optional<Sample> Trials::seeded_sample() {
  const Graph& graph = original_.graph();
  for (const Sizes& sizes : sample_sizes(graph, {})) {
    try {
      auto inputs = sample_inputs(graph, {}, with_empty_cache(graph, sizes));
      original_.run(inputs);
      return {{.label = "seeded inputs", .read = [=] { return inputs; }}};
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

Agreement Trials::compare(const Module& candidate, std::span<const Sample> samples) {
  std::optional<Executor> fast;
  if (!rounds_each_node_) fast.emplace(candidate.clone(), execution());
  Agreement agreement;
  for (const Sample& sample : samples) {
    const std::vector<NamedValue> inputs = sample.read();
    with_context([&] { return sample.label; },
                 [&] {
                   agreement.add(
                       fast ? fast->run(inputs)
                            : run_as_written(candidate, inputs, {Engine::Fastest, &pool_}, {}),
                       original_.run(inputs), sample.label);
                 });
  }
  return agreement;
}

std::pair<double, double> Trials::race(const Module& candidate, const Sample& sample) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 3;
  constexpr auto kRound = std::chrono::milliseconds(100);
  Executor smaller(candidate.clone(), execution());
  const std::vector<NamedValue> inputs = sample.read();
  const auto improve = [&](Executor& executor, double& least) {
    std::vector<NamedValue> outputs;
    executor.run(inputs, outputs);
    for (const auto end = Clock::now() + kRound; Clock::now() < end;) {
      const auto start = Clock::now();
      executor.run(inputs, outputs);
      least =
          std::min(least, std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
  };
  std::pair<double, double> times(INFINITY, INFINITY);
  // They take turns, so that both meet the same noise.
  for (int round = 0; round < kRounds; ++round) {
    improve(original_, times.first);
    improve(smaller, times.second);
  }
  return times;
}

std::vector<double> Trials::own_errors(const Module& floats, const Recipe& recipe,
                                       const Sample& sample) {
  std::map<std::string, size_t> waiting;
  for (size_t i = 0; i < recipe.layers().size(); ++i) {
    for (const Edge* edge : recipe.layers()[i].node->outputs()) {
      if (edge->readers.empty()) continue;
      waiting[edge->name] = i;
      break;
    }
  }
  std::vector<double> errors(recipe.layers().size(), NAN);
  Progress progress("measuring layers", std::ssize(errors));
  const Engine engine{Engine::Fastest, &pool_};
  const auto measure = [&](const Node& node, std::span<const Value> inputs,
                           std::span<const Value> outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto found = waiting.extract(node.output(i).name);
      if (!found) continue;
      std::map<std::string, Value> by_name;
      for (size_t j = 0; j < inputs.size(); ++j) {
        if (node.input(j) != nullptr) by_name[node.input(j)->name] = inputs[j];
      }
      std::vector<NamedValue> given;
      for (const auto& [name, value] : by_name) given.push_back({name, value});
      OutputAgreement result("");
      result.add(run_as_written(recipe.alone(found.mapped()), given, engine, {})[0].value,
                 outputs[i], "");
      errors[found.mapped()] = result.error();
      progress.advance(1);
    }
  };
  run_as_written(floats, sample.read(), engine, {.observe = measure});
  return errors;
}

}  // namespace onnxkit
