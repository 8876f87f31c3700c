// What the commands print. Each is one file of this folder.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "graph/module.hpp"
#include "onnxkit/analyse.hpp"
#include "reports/divergence.hpp"
#include "runtime/executor.hpp"
#include "verify/verifier.hpp"

namespace onnxkit {

/// `source` says what file the model is from, if any.
Report inspect_module(Module module, const std::string& source, const InspectOptions& options);

/// A table of the weights' values, which is also added to `rows`.
std::string weight_table(const Module& module, nlohmann::ordered_json& rows);

struct Problem {
  bool is_error;
  std::string message, hint{};
};

std::vector<Problem> problems_of(Module module);
Report report_problems(const std::vector<Problem>& problems);

Report operator_report();
/// The content of docs/operators.md.
std::string operator_page();

/// The second model with the nodes that it lacks put in, and what is the matter with each node.
struct MarkedModule {
  Module module;
  Marks marks;
};

/// Without a trial, only structure and weights are compared. `marked` is filled in if it is given.
Report diff_modules(Module a, Module b, const std::optional<Trial>& trial,
                    MarkedModule* marked = nullptr);

Report trace_non_finite(const Module& module, std::span<const NamedValue> inputs,
                        const Execution& execution);

/// The verdict in words. It also goes into `fields`.
std::string describe_verdict(const Verdict& verdict, nlohmann::ordered_json& fields);

Report plan_report(Module module, const Execution& execution);

Report bench_module(Module module, const Execution& execution, const BenchOptions& options);

}  // namespace onnxkit
