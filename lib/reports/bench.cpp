#include "core/text.hpp"
#include "ops/table.hpp"
#include "passes/infer.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit {
namespace {

using Clock = RunState::Clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// The first choice of sizes that the model runs on.
std::vector<NamedValue> runnable_inputs(Executor& executor, std::span<const NamedValue> given,
                                        Sizes& chosen) {
  std::optional<Error> first_error;
  for (const Sizes& sizes : sample_sizes(executor.graph(), given)) {
    std::vector<NamedValue> inputs = sample_inputs(executor.graph(), given, sizes);
    try {
      executor.run(inputs);
    } catch (const Error& error) {
      if (!first_error) first_error = error;
      continue;
    }
    if (inputs.size() > given.size()) chosen = sizes;
    return inputs;
  }
  throw Error(*first_error);
}

/// As `inspect` counts them, for the sizes of these inputs.
Dim macs_for(Module module, std::span<const NamedValue> inputs) {
  std::map<std::string_view, const Value*> values;
  for (const auto& [name, value] : inputs) values[name] = &value;
  for (Edge* input : module.graph->inputs) {
    if (values.contains(input->name) && input->type.is_tensor())
      input->type = type_of(*values[input->name]);
  }
  Dim total = 0;
  for (const auto& [node, macs] : infer(module).macs) {
    // How often a branch or a loop's body runs depends on data.
    if (macs != 0 && (&node->graph() != module.graph.get() || !node->subgraphs.empty()))
      return Dim::unknown();
    total = total + macs;
  }
  return total;
}

/// Time spent in one step, or in all steps of one operator.
struct Row {
  std::string name, op, kernel;
  int64_t macs = 0;
  double seconds = 0;
};

std::string time_table(std::vector<Row> rows, bool by_node, int64_t runs, Json& fields) {
  constexpr size_t kMostNodesShown = 25;
  double total = 0;
  for (const Row& row : rows) total += row.seconds;
  std::ranges::stable_sort(rows, std::greater{}, &Row::seconds);
  Table table("lllrrr", {by_node ? "Slowest nodes" : "", "Operator", by_node ? "Kernel" : "", "ms",
                         "Share", "GFLOP/s"});
  Json list = Json::array();
  for (const Row& row : rows) {
    const double ms = row.seconds * 1e3 / static_cast<double>(runs);
    const double rate = 2e-6 * static_cast<double>(row.macs) / ms;
    if (!by_node || list.size() < kMostNodesShown) {
      table.add({row.name, row.op, row.kernel, str("{:.3f}", ms),
                 str("{:.1f}%", 100 * row.seconds / total),
                 row.macs > 0 ? str("{:.1f}", rate) : ""});
    }
    Json entry = by_node ? Json{{"name", row.name}} : Json::object();
    entry.update({{"op", row.op}, {"ms", ms}, {"share", row.seconds / total}, {"gflops", rate}});
    if (by_node) entry["kernel"] = row.kernel;
    list.emplace_back(entry);
  }
  fields[by_node ? "nodes" : "operators"] = list;
  return "\n" + table.text();
}

std::string profile_of(Executor& executor, std::span<const NamedValue> inputs, int64_t runs,
                       Json& fields) {
  Profile profile;
  std::vector<NamedValue> outputs;
  for (int64_t run = 0; run < runs; ++run) executor.run(inputs, outputs, &profile);
  std::vector<Row> nodes;
  for (const auto& [node, macs, seconds] : profile) {
    if (node == nullptr) continue;
    nodes.push_back({.name = node->name.empty() ? node->output().name : node->name,
                     .op = node->op,
                     .kernel = kernel_name(*node),
                     .macs = macs,
                     .seconds = seconds});
  }
  std::vector<Row> operators;
  for (const Row& node : nodes) {
    auto sum = std::ranges::find(operators, node.op, &Row::op);
    if (sum == operators.end()) sum = operators.insert(sum, {.op = node.op});
    sum->macs += node.macs;
    sum->seconds += node.seconds;
  }
  const std::string text = time_table(operators, false, runs, fields);
  return text + time_table(nodes, true, runs, fields);
}

}  // namespace

Report bench_module(Module module, const Execution& execution, const BenchOptions& options) {
  Module as_written = module.clone();
  const auto start = Clock::now();
  Executor executor(std::move(module), execution);
  const double load_ms = milliseconds_since(start);
  Sizes sizes;
  const std::vector<NamedValue> inputs = runnable_inputs(executor, options.inputs, sizes);
  std::vector<NamedValue> outputs = executor.run(inputs);
  std::vector<double> times;
  for (const auto first = Clock::now();
       options.runs > 0 ? std::ssize(times) < options.runs
                        : times.size() < 5 || milliseconds_since(first) < 1000;) {
    const auto before = Clock::now();
    executor.run(inputs, outputs);
    times.push_back(milliseconds_since(before));
  }
  std::ranges::sort(times);
  const int64_t runs = std::ssize(times);
  const double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  const double p95 = times[ceil_div(runs * 95, 100) - 1];
  Table table("lr");
  for (const auto& [label, ms] : {std::pair("Median", median),
                                  {"Fastest", times.front()},
                                  {"95th percentile", p95},
                                  {"Load", load_ms}}) {
    table.add({label, str("{:.3f} ms", ms)});
  }
  const Dim macs = macs_for(std::move(as_written), inputs);
  const double rate = macs.is_number() ? 2e-6 * static_cast<double>(macs.number()) / median : 0;
  if (rate > 0) table.add({"GFLOP/s", str("{:.1f}   ", rate)});
  std::string text =
      str("{} on {}{}\n{}", plural(runs, "run"), plural(executor.threads(), "thread"),
          sizes.empty() ? "" : str(", with {} (--dim sets others)", describe(sizes)), table.text());
  Json fields = {{"load_ms", load_ms}, {"median_ms", median}, {"min_ms", times.front()},
                 {"p95_ms", p95},      {"runs", runs},        {"threads", executor.threads()}};
  fields.update({{"sizes", sizes}, {"gflops", macs.is_number() ? Json(rate) : Json()}});
  if (options.profile) text += profile_of(executor, inputs, runs, fields);
  return make_report(text, fields);
}

}  // namespace onnxkit
